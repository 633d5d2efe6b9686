-- The keys of the advisory locks that workers' dedicated connections hold. A lock goes at once when its process
-- is killed, and stays while its event loop is blocked.
create or replace function connected_keys() returns bigint[] language sql as $$
  select array(select classid::bigint << 32 | objid::bigint from pg_locks where locktype = 'advisory' and objsubid = 1 and granted)
$$;

-- Marks the workers that seem dead, and removes those that have had their time to come back. Gives how many of
-- the marked are left.
create or replace function judge_workers(connected bigint[], rules jsonb) returns integer language plpgsql as $$
declare
  other workers;
  rule jsonb;
  missing integer := 0;
begin
  for other in select * from workers loop
    rule := case
      when other.verified and hashtextextended(other.id, 0) <> all(connected) then rules->'disconnected'
      when now() - other.beat_at >= ms((rules->'silent'->'silence')::numeric - (rules->'silent'->'grace')::numeric) then rules->'silent'
    end;
    continue when rule is null and other.missed_at is null;
    missing := missing + (rule is not null)::integer;
    -- Leave it if it has beaten since, or if another worker is judging it.
    perform from workers where id = other.id and beat_at = other.beat_at for update skip locked;
    continue when not found;
    if now() - other.beat_at >= ms((rule->'silence')::numeric) and now() - other.missed_at >= ms((rule->'grace')::numeric) then
      delete from workers where id = other.id;
      missing := missing - 1;
    else
      update workers set missed_at = case when rule is not null then coalesce(missed_at, now()) end where id = other.id;
    end if;
  end loop;
  return missing;
end $$;

-- Takes back up to 1,000 runs whose worker is gone. `crash` is { limit, error }. Gives how many.
create or replace function recover_runs(crash jsonb) returns integer language plpgsql as $$
declare
  recovered integer;
  endings jsonb;
begin
  with freed as (
    update open_runs set worker = null, token = null, crashes = crashes + 1, suspect = crashes + 1 >= (crash->'limit')::integer
    where id = any(array(
      select id from open_runs run
      where worker is not null and not exists (select from workers where workers.id = run.worker)
      limit 1000 for no key update skip locked
    ))
    returning id, crashes
  )
  select count(*), jsonb_agg(jsonb_build_object('id', id, 'to', 'failed', 'value', crash->'error')) filter (where crashes > (crash->'limit')::integer)
  into recovered, endings from freed;
  if endings is not null then perform end_runs(endings); end if;
  return recovered;
end $$;

-- The workflows that have runs due and no worker. It steps from name to name, so the backlog does not matter.
create or replace function unhandled_names() returns text[] language sql stable as $$
  with recursive waiting(name) as (
    select min(name) from open_runs where worker is null and due_at is not null
    union all
    select (select min(name) from open_runs where worker is null and due_at is not null and name > waiting.name)
    from waiting where waiting.name is not null
  )
  select array(
    select name from waiting
    where not exists (select from workers where waiting.name = any(names) and missed_at is null)
      and exists (
        select from open_runs
        where open_runs.name = waiting.name and suspect in (false, true) and worker is null and due_at <= now()
      )
  )
$$;

-- A worker's heartbeat, and the schema's chores. args: worker, names, rules, crash
create or replace function beat(args jsonb) returns setof json language plpgsql as $$
declare
  connected bigint[] := connected_keys();
  is_verified boolean := hashtextextended(args->>'worker', 0) = any(connected);
  missing integer;
  recovered integer;
begin
  insert into workers values (args->>'worker', texts(args->'names'), now(), is_verified, null)
  on conflict (id) do update set names = excluded.names, beat_at = excluded.beat_at, verified = excluded.verified, missed_at = null;
  missing := judge_workers(connected, args->'rules');
  recovered := recover_runs(args->'crash');
  delete from receipts where line in (select line from receipts where written_at < now() - interval '1 hour' for update skip locked);

  return next json_build_object(
    'verified', is_verified,
    'missing', missing + (recovered = 1000)::integer,
    'recovered', recovered,
    'unfinished', recovered = 1000,
    'unhandled', unhandled_names(),
    'held', (select coalesce(json_agg(held), '[]') from (select id, token from open_runs where worker = args->>'worker') held)
  );
end $$;

-- Signs args.worker off, handing back what it still holds.
create or replace function leave(args jsonb) returns setof json language plpgsql as $$
begin
  delete from workers where id = args->>'worker';
  update open_runs set worker = null, token = null where worker = args->>'worker';
  return next to_json(found);
end $$;
