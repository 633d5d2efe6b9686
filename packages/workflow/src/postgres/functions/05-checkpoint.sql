-- Begins one wait: { name, kind, attempt, delay, tags, since, child }. A child is started along with its wait.
create or replace function add_wait(run_id text, wait jsonb) returns void language plpgsql as $$
declare
  since timestamptz;
begin
  if exists (select from waits where run = run_id and name = wait->>'name') then return; end if;
  if wait ? 'child' and cardinality(add_runs(jsonb_build_array(wait->'child'), run_id)) = 0 then
    insert into history (run, position, name, kind, attempt, status, value)
    select run_id, coalesce(max(position), -1) + 1, wait->>'name', 'child', 1, 'taken', '' from history where run = run_id;
    return;
  end if;
  if wait ? 'tags' then
    since := case when wait->>'since' = 'wait' then clock_timestamp() else (select created_at from runs where id = run_id) end;
  end if;
  insert into waits (run, name, kind, attempt, deadline, child, tags, since)
  values (
    run_id, wait->>'name', wait->>'kind', (wait->>'attempt')::integer, clock_timestamp() + ms((wait->>'delay')::numeric),
    wait->'child'->>'id', case when wait ? 'tags' then texts(wait->'tags') end, since
  );
end $$;

-- Appends to the histories of many runs, each fenced by its claim.
-- args: worker; writes, each { id, token, position, entries, waits, resets }; awaitsEvents
--
-- A write with `waits`, even none, comes from a run that has some pending, so the store may append to its history
-- too. It is applied only if `position` is still the end, and its reply has all the entries from there on.
-- Gives a row for each such write, and one for each that the fence refused.
create or replace function checkpoint_runs(args jsonb) returns setof json language plpgsql as $$
declare
  plain jsonb;
  others jsonb;
  resets text[];
  write record;
  applied boolean;
begin
  if (args->'awaitsEvents')::boolean then perform pg_advisory_xact_lock_shared(lock_key('events')); end if;

  with given as (
    select item, place - 1 as place, item->>'id' as id from jsonb_array_elements(args->'writes') with ordinality listed(item, place)
    order by item->>'id' collate "C"
  ), fenced as (
    select given.*, (
      select run.worker = args->>'worker' and run.token = (item->'token')::bigint
      from open_runs run where run.id = given.id for no key update
    ) is true as stands
    from given offset 0
  )
  select
    jsonb_agg(item) filter (where stands and not item ? 'waits'),
    jsonb_agg(item || jsonb_build_object('place', place, 'stands', stands)) filter (where not stands or item ? 'waits'),
    array_agg(id) filter (where stands and item ? 'resets')
  into plain, others, resets from fenced;

  perform append_entries(plain);
  if resets is not null then update open_runs set attempt = 1, crashes = 0, suspect = false where id = any(resets); end if;

  for write in
    select * from jsonb_to_recordset(others) item(id text, place integer, stands boolean, position integer, entries jsonb, waits jsonb)
  loop
    if not write.stands then
      return next json_build_object('place', write.place, 'loss', loss_of(write.id));
      continue;
    end if;
    applied := not exists (select from history where run = write.id and position >= write.position);
    if applied then
      perform append_entries(jsonb_build_array(to_jsonb(write) - 'waits'));
      perform add_wait(write.id, wait) from jsonb_array_elements(write.waits) wait;
      update open_runs set woken = false where id = write.id and woken;
      perform resolve_waits(write.id);
    end if;
    return next json_build_object(
      'place', write.place,
      'applied', applied,
      'entries', history_from(write.id, write.position + case when applied then jsonb_array_length(write.entries) else 0 end),
      'dueIn', (select ceil(extract(epoch from min(deadline) - clock_timestamp()) * 1000) from waits where run = write.id)
    );
  end loop;
end $$;

-- A conflict can only be with an earlier try of the same write.
create or replace function append_entries(writes jsonb) returns void language plpgsql as $$
begin
  insert into history (run, position, name, kind, attempt, status, value)
  select write.id, write.position + entry.place - 1, entry.name, entry.kind, entry.attempt, entry.status, entry.value
  from jsonb_to_recordset(writes) write(id text, position integer, entries jsonb),
    rows from (jsonb_to_recordset(write.entries) as (name text, kind text, attempt integer, status text, value text))
      with ordinality entry(name, kind, attempt, status, value, place)
  on conflict do nothing;
end $$;
