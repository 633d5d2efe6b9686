-- Runs and, all the way down, the children that they wait for.
create or replace function family_of(roots text[]) returns text[] language sql as $$
  with recursive family(id) as (
    select unnest(roots) collate "C"
    union
    select waits.target from family join waits on waits.run = family.id where waits.owned
  )
  select array(select id from family order by id)
$$;

-- Cancels runs and their families. One that a worker holds stays with it until its steps in flight are stored.
-- Gives { ids, workers }: the runs that it cancelled, and the workers that hold them.
create or replace function cancel_runs(roots text[]) returns jsonb language plpgsql as $$
declare
  locked text[] := '{}';
  family text[];
  idle text[];
  held text[];
  reply jsonb;
begin
  -- Until it is locked, a member can start another child.
  loop
    family := family_of(roots);
    exit when not exists (select unnest(family) except select unnest(locked));
    perform lock_runs(family || array(select parent from open_runs where id = any(roots)));
    locked := family;
  end loop;

  with marked as (
    update open_runs set ending = 'cancelled', undoing = false
    where id = any(family) and ending is null and status_of(open_runs) <> 'expired' returning id, worker
  )
  select array_agg(id) filter (where worker is null), array_agg(id) filter (where worker is not null), jsonb_build_object(
    'ids', coalesce(jsonb_agg(id), '[]'), 'workers', coalesce(jsonb_agg(distinct worker) filter (where worker is not null), '[]')
  ) into idle, held, reply from marked;
  if idle is not null then perform conclude(endings_of(idle, 'cancelled')); end if;
  if held is not null then perform cancel_calls(held); end if;
  return reply;
end $$;

-- Cancels args.id. Gives what `cancel_runs` does, and a verdict: 'cancelled', 'ended' or 'missing'.
create or replace function cancel_run(args jsonb) returns setof json language plpgsql as $$
declare
  run_id text := args->>'id';
  reply jsonb := recall(args->'call');
begin
  if reply is null then
    if args ? 'call' then
      reply := cancel_runs(array[run_id]);
    else
      insert into nudges (kind, target) select 'cancel', id from open_runs where id = run_id and ending is null;
      reply := jsonb_build_object('ids', case when found then jsonb_build_array(run_id) else '[]' end, 'workers', '[]'::jsonb);
      perform ring_at_commit('dispatch');
    end if;
    reply := remember(args->'call', reply || jsonb_build_object('verdict', case
      when reply->'ids' ? run_id then 'cancelled' when exists (select from runs where id = run_id) then 'ended' else 'missing'
    end));
  end if;
  return next reply;
end $$;

-- Removes args.id, cancelling it first. Gives what `cancel_runs` does, and a verdict: 'deleted', 'missing', or
-- 'undoable' if it is open and has steps to undo.
create or replace function delete_run(args jsonb) returns setof json language plpgsql as $$
declare
  run_id text := args->>'id';
  reply jsonb := recall(args->'call');
begin
  if reply is null then
    perform lock_runs(family_of(array[run_id]) || (select parent from open_runs where id = run_id));
    perform from outcomes where id = run_id for update;
    if exists (select from open_runs where id = run_id and undoable) then
      reply := '{"verdict": "undoable", "ids": [], "workers": []}';
    else
      reply := cancel_runs(array[run_id]);
      reply := reply || jsonb_build_object('verdict', case when exists (select from runs where id = run_id) then 'deleted' else 'missing' end);
      perform end_runs(endings_of(array[run_id], 'cancelled'));
      perform erase_runs(array[run_id]);
    end if;
    perform remember(args->'call', reply);
  end if;
  return next reply;
end $$;
