-- `entries` has a list for each column, and `write` says which write of the call each came with. Only one that is
-- `resent` can be there already.
create or replace function append_entries(entries jsonb, lost integer[]) returns void language plpgsql as $$
begin
  insert into history (run, position, name, kind, attempt, status, branch, took, value)
  select entry.run, entry.position, entry.name, entry.kind, entry.attempt, entry.status, entry.branch, entry.took, entry.value
  from (
    -- In `from`, each list would first be copied into a table of its own.
    select resent, unnest(write), unnest(run), unnest(list.position), unnest(name), unnest(kind), unnest(attempt), unnest(status),
      unnest(branch), unnest(took), unnest(value)
    from jsonb_to_record(entries) list(
      write integer[], run text[], position integer[], name text[], kind text[], attempt integer[], status text[],
      branch text[], took bigint[], value text[], resent boolean
    )
  ) entry(resent, write, run, position, name, kind, attempt, status, branch, took, value)
  where entry.write <> all(lost)
    and not (resent and exists (select from history where history.run = entry.run and history.position = entry.position));
end $$;

-- Applies what writes say of their runs, besides the history.
create or replace function mark_runs(marks jsonb, lost integer[]) returns void language plpgsql as $$
begin
  update open_runs run set
    undoable = run.undoable or mark.undoable is true,
    attempt = case when resets then 1 else attempt end,
    crashes = case when resets then 0 else crashes end,
    suspect = suspect and resets is not true
  from jsonb_to_recordset(marks) mark(place integer, id text, resets boolean, undoable boolean)
  where run.id = mark.id and place <> all(lost) and (resets or mark.undoable and not run.undoable);

  insert into states select id, (state->'version')::integer, state->>'value'
  from jsonb_to_recordset(marks) mark(place integer, id text, state jsonb) where state is not null and place <> all(lost)
  on conflict (id) do update set version = excluded.version, value = excluded.value;
end $$;

-- Appends to the histories of many runs, each write fenced by its claim. args: worker; ids and tokens, for each write;
-- entries; marks, each { place, id, resets, undoable, state }; waiting, each { place, id, position, entries, waits }; awaitsEvents
--
-- A write in `waiting` comes from a run that has waits pending, so the store may append to its history too. It is
-- applied only if `position` is still the end, and its reply has all the entries from there on.
-- Gives a row for each such write, for each that the fence refused, and for each whose run has been cancelled.
create or replace function checkpoint_runs(args jsonb) returns setof json language plpgsql as $$
declare
  worker_id text := args->>'worker';
  lost integer[];
  cancelled integer[];
  write record;
  applied boolean;
begin
  if (args->'awaitsEvents')::boolean then perform pg_advisory_xact_lock_shared(lock_key('events')); end if;

  with given as (
    select unnest(ids) collate "C" as id, unnest(tokens) as token, generate_series(0, cardinality(ids) - 1) as place
    from jsonb_to_record(args) list(ids text[], tokens bigint[]) order by id
  ), fenced as (
    select place, coalesce((
      select standing_of(run.worker = worker_id and run.token = given.token, run.ending, run.undoing)
      from open_runs run where run.id = given.id for no key update
    ), 'lost') as standing
    from given offset 0
  )
  select coalesce(array_agg(place) filter (where standing = 'lost'), '{}'), coalesce(array_agg(place) filter (where standing = 'cancelled'), '{}')
  into lost, cancelled from fenced;

  perform append_entries(args->'entries', lost);
  if args->'marks' <> '[]' then perform mark_runs(args->'marks', lost); end if;
  if lost = '{}' and cancelled = '{}' and args->'waiting' = '[]' then return; end if;

  -- As for a claim: a long reply to a worker that is gone must not keep its runs locked.
  perform set_config('tcp_user_timeout', '5s', true);
  return query select json_build_object('place', place, 'loss', loss_of(args->'ids'->>place)) from unnest(lost) place;
  -- A later row for the same write stands in place of this one.
  return query select json_build_object('place', place, 'applied', true, 'cancelled', true, 'entries', '[]'::json) from unnest(cancelled) place;
  for write in
    select * from jsonb_to_recordset(args->'waiting') item(place integer, id text, position integer, entries jsonb, waits jsonb)
    where place <> all(lost) order by id collate "C"
  loop
    applied := not exists (select from history where run = write.id and position >= write.position);
    if applied then perform append_entries(write.entries, lost); end if;
    if applied and write.place <> all(cancelled) then
      perform add_wait(write.id, wait) from jsonb_array_elements(write.waits) wait;
      update open_runs set wake_at = null where id = write.id and wake_at is not null;
      perform resolve_waits(write.id);
    end if;
    return next json_build_object(
      'place', write.place,
      'applied', applied,
      'cancelled', write.place = any(cancelled),
      'entries', history_from(write.id, write.position + case when applied then jsonb_array_length(write.entries->'run') else 0 end),
      'dueIn', (select ms_until(min(deadline)) from waits where run = write.id)
    );
  end loop;
end $$;
