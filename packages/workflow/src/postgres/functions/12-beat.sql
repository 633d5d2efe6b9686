-- The keys of the advisory locks that workers' dedicated connections hold. A lock goes at once when its process
-- is killed, and stays while its event loop is blocked.
create or replace function connected_keys() returns bigint[] language sql as $$
  select array(select classid::bigint << 32 | objid::bigint from pg_locks where locktype = 'advisory' and objsubid = 1 and granted)
$$;

-- Marks the workers that seem dead, and removes those that have had their time to come back. Gives how many of
-- the marked are left, and whether it removed any.
create or replace function judge_workers(connected bigint[], rules jsonb, out missing integer, out removed boolean) language plpgsql as $$
declare
  other workers;
  rule jsonb;
begin
  select 0, false into missing, removed;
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
      select missing - 1, true into missing, removed;
    else
      update workers set missed_at = case when rule is not null then coalesce(missed_at, now()) end where id = other.id;
    end if;
  end loop;
end $$;

-- Ends the claims of a worker that is gone, on runs that the caller has locked. `crash` is { limit, error } if it died.
create or replace function take_back(ids text[], crash jsonb) returns void language plpgsql as $$
declare
  cancelled text[];
  killers text[];
begin
  with freed as (
    update open_runs set
      worker = null, token = null, retrying = true, expires_at = null,
      crashes = crashes + (crash is not null)::integer,
      suspect = coalesce(crashes + 1 >= (crash->'limit')::integer, suspect),
      lined = ranked or coalesce(crashes + 1 >= (crash->'limit')::integer, suspect)
    where id = any(ids)
    returning id, crashes > (crash->'limit')::integer as kills, ending is not null and not undoing as is_cancelled
  )
  select array_agg(id) filter (where is_cancelled), array_agg(id) filter (where kills and not is_cancelled)
  into cancelled, killers from freed;
  if cancelled is not null then perform conclude(endings_of(cancelled, 'cancelled')); end if;
  if killers is not null then perform conclude(endings_of(killers, 'failed', crash->>'error')); end if;
end $$;

-- The workflows that have work due. It steps from name to name, so the backlog does not matter.
create or replace function waiting_names() returns text[] language plpgsql stable as $$
begin
  return array(
    with recursive timed(name) as (
      select '' collate "C"
      union all
      select next.name from timed, lateral (
        select name from open_runs where worker is null and not lined and due_at is not null and name > timed.name order by name limit 1
      ) next
    ), in_line(name) as (
      select '' collate "C"
      union all
      select next.name from in_line, lateral (
        select name from open_runs where lined and worker is null and name > in_line.name order by name limit 1
      ) next
    )
    select name from timed, (values (true), (false)) sort(with_rank), (values (true), (false)) kind(resumes), lateral (
      select from open_runs
      where name = timed.name and ranked = with_rank and suspended = resumes and worker is null and not lined and due_at <= now()
      order by due_at limit 1
    ) due
    union select name from in_line where name <> ''
    union select workflow from triggers where exists (select from deliveries where deliveries.workflow = triggers.workflow)
  );
end $$;

-- Notes the triggers, each { event, workflow }, that a worker declares. One that its workflow's workers have all
-- gone without for an hour was removed by a deploy, and is not just missing from the old half of one.
create or replace function declare_triggers(declared jsonb, names text[]) returns void language plpgsql as $$
begin
  insert into triggers select event, workflow, now() from jsonb_to_recordset(declared) given(event text, workflow text)
  where not exists (
    select from triggers known
    where (known.event, known.workflow) = (given.event, given.workflow) and declared_at > now() - interval '1 minute'
  )
  order by event, workflow
  on conflict (event, workflow) do update set declared_at = excluded.declared_at;

  with removed as (delete from triggers where workflow = any(names) and declared_at < now() - interval '1 hour' returning *)
  delete from deliveries using removed where (deliveries.workflow, name) = (removed.workflow, removed.event);
end $$;

-- The chores that read the whole of an index, dead rows and all. Gives { recovered, unhandled, rest }. `rest` is how
-- many beats may go without them, so that those pass over 5,000 dead rows each on average, or once a minute.
create or replace function survey(crash jsonb) returns jsonb language plpgsql as $$
declare
  orphans text[] := array(
    select id from open_runs run where worker is not null and not exists (select from workers where workers.id = run.worker)
    limit 1000 for no key update skip locked
  );
  -- That look has had the index forget what it can, so the dead rows that the next one passes are there to stay.
  passed bigint := entries_passed('open_runs_held');
  claims record;
begin
  select count(*) as total, bool_or(not exists (select from workers where workers.id = run.worker)) as orphaned
  into claims from open_runs run where worker is not null;
  passed := entries_passed('open_runs_held') - passed - claims.total;
  if orphans <> '{}' then perform take_back(orphans, crash); end if;
  delete from receipts where line in (select line from receipts where written_at < now() - interval '1 hour' for update skip locked);
  return jsonb_build_object(
    'recovered', cardinality(orphans),
    'unhandled', array(
      select name from unnest(waiting_names()) name where not exists (select from workers where name = any(names) and missed_at is null)
    ),
    'rest', case when claims.orphaned then 0 else least(60, greatest(0, passed / 5000)) end
  );
end $$;

-- A worker's heartbeat, and the schema's chores. args: worker, queue, names, triggers, host, pid, about, trusted, rules, crash
-- With args.known, the ids of the runs that the worker holds, it looks up only those, and surveys only after a death.
create or replace function beat(args jsonb) returns setof json language plpgsql as $$
declare
  connected bigint[] := connected_keys();
  seen boolean := hashtextextended(args->>'worker', 0) = any(connected);
  is_verified boolean := seen or args @> '{"trusted": true}';
  handled text[] := texts(args->'names');
  judged record;
  surveyed jsonb;
  overflows boolean;
  all_expired boolean;
  held open_runs[];
begin
  insert into workers values (args->>'worker', args->>'queue', handled, args->>'host', (args->'pid')::integer, now(), is_verified, null, args->'about')
  on conflict (id) do update
  set names = excluded.names, about = excluded.about, beat_at = excluded.beat_at, verified = excluded.verified, missed_at = null;
  judged := judge_workers(connected, args->'rules');
  all_expired := expire_runs();
  perform declare_triggers(args->'triggers', handled);
  if judged.removed or not args ? 'known' then surveyed := survey(args->'crash'); end if;
  overflows := (surveyed->'recovered' = '1000') is true;
  delete from throttles where ctid = any(array(select ctid from throttles where until < now() limit 10000 for update skip locked));
  delete from starts where ctid = any(array(select ctid from starts where until < now() limit 10000 for update skip locked));
  if args ? 'known' then
    held := array(select run from open_runs run where id = any(texts(args->'known')));
  else
    held := array(select run from open_runs run where worker = args->>'worker');
  end if;

  return next json_strip_nulls(json_build_object(
    'now', epoch_ms(clock_timestamp()),
    'seen', seen,
    'missing', judged.missing + overflows::integer,
    'unfinished', overflows or not all_expired,
    'survey', surveyed,
    'tickIn', (select greatest(0, visible_at - epoch_ms(clock_timestamp())) from schedules order by visible_at limit 1),
    'dispatches', (select number from nudges order by number limit 1) is not null
      or exists (select from deliveries where workflow = any(handled)),
    'held', (select coalesce(json_agg(own), '[]') from (
      select id, token, nullif(ending is not null and not undoing, false) as cancelled from unnest(held) where worker = args->>'worker'
    ) own)
  ));
end $$;

-- Signs args.worker off, handing back what it still holds.
create or replace function leave(args jsonb) returns setof json language plpgsql as $$
declare
  ids text[];
begin
  delete from workers where id = args->>'worker';
  ids := array(select id from open_runs where worker = args->>'worker' order by id for no key update);
  if ids <> '{}' then perform take_back(ids, null); end if;
  return next to_json(ids <> '{}');
end $$;
