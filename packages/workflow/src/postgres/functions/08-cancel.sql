-- A run and, all the way down, the children that it waits for.
create or replace function family_of(run_id text) returns text[] language sql as $$
  with recursive family(id) as (
    select run_id collate "C"
    union
    select waits.child from family join waits on waits.run = family.id where waits.child is not null
  )
  select array(select id from family order by id)
$$;

-- Cancels args.id and its family. Gives { verdict, ids, workers }: 'cancelled', 'ended' or 'missing', the runs that
-- it ended, and the workers that held them.
create or replace function cancel_run(args jsonb) returns setof json language plpgsql as $$
declare
  run_id text := args->>'id';
  reply jsonb := recall(args->'call');
  locked text[] := '{}';
  family text[];
begin
  if reply is null then
    -- Until it is locked, a member can start another child.
    loop
      family := family_of(run_id);
      exit when family <@ locked;
      perform lock_runs(family || (select parent from open_runs where id = run_id));
      locked := family;
    end loop;

    if not exists (select from open_runs where id = run_id) then
      return next json_build_object('verdict', case when exists (select from runs where id = run_id) then 'ended' else 'missing' end);
      return;
    end if;
    select jsonb_build_object('verdict', 'cancelled', 'ids', jsonb_agg(id), 'workers', jsonb_agg(distinct worker) filter (where worker is not null))
    into reply from open_runs where id = any(family);
    perform end_runs((select jsonb_agg(jsonb_build_object('id', id, 'to', 'cancelled')) from unnest(family) id));
    perform remember(args->'call', reply);
  end if;
  return next reply;
end $$;
