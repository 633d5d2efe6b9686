-- Gives an Activity. The oldest run is looked for at the head of each place where due runs wait.
create or replace function read_activity(args jsonb) returns setof json language plpgsql as $$
declare
  names text[] := waiting_names();
begin
  return next json_build_object(
    'completed', (select case when is_called then last_value else 0 end from completions),
    'failed', (select case when is_called then last_value else 0 end from shelf),
    'waiting', names,
    'oldestAge', greatest(0, epoch_ms(now()) - (
      select epoch_ms(min(head.due_at))
      from unnest(names) listed(name), (values (true), (false)) kind(resumes), lateral (
        select timed.due_at from (values (true), (false)) sort(with_rank), lateral (
          select due_at from open_runs
          where name = listed.name and ranked = with_rank and suspended = resumes and worker is null and not lined
            and due_at <= now()
          order by due_at limit 1
        ) timed
        union all
        (select due_at from open_runs where lined and name = listed.name and suspended = resumes order by rank, key, created_at limit 1000)
      ) head
    ))
  );
end $$;

-- Pauses or resumes, and says whether that changed anything. args: call, kind, value, paused
create or replace function set_paused(args jsonb) returns setof json language plpgsql as $$
declare
  changed jsonb := recall(args->'call');
begin
  if changed is null then
    if (args->'paused')::boolean then
      insert into pauses values (args->>'kind', args->>'value') on conflict do nothing;
    else
      delete from pauses where kind = args->>'kind' and value = args->>'value';
    end if;
    changed := remember(args->'call', to_jsonb(found));
  end if;
  return next changed;
end $$;

create or replace function read_pauses(args jsonb) returns setof json language plpgsql as $$
begin
  return query select to_json(pauses) from pauses order by kind, value;
end $$;

-- Looks at the next 1,000 runs by id, among the ended ones if args.ended and else among the open. Gives { ids, after }:
-- those that `purge_runs` would take, and where to go on from. args: ended, after, statuses, name, key
create or replace function sift_runs(args jsonb) returns setof json language plpgsql as $$
declare
  statuses text[] := texts(args->'statuses');
  after text collate "C" := args->>'after';
begin
  return query
    with step as (
      (select id, status = any(statuses) as fits from outcomes where (args->'ended')::boolean and id > after order by id limit 1000)
      union all
      (select id, not undoable and status_of(run) = any(statuses) from open_runs run
        where not (args->'ended')::boolean and id > after order by id limit 1000)
    )
    select json_strip_nulls(json_build_object('after', max(id), 'ids', coalesce(json_agg(id) filter (
      where fits and (not args ?| '{name,key}' or (
        select name = coalesce(args->>'name', name) and key = coalesce(args->>'key', key) from runs where runs.id = step.id
      ))
    ), '[]'))) from step;
end $$;

-- Removes those of args.ids that still have one of args.statuses, but for open runs that have steps to undo.
-- Gives what `cancel_runs` does, and how many were `removed`.
create or replace function purge_runs(args jsonb) returns setof json language plpgsql as $$
declare
  asked text[] := texts(args->'ids');
  statuses text[] := texts(args->'statuses');
  reply jsonb := recall(args->'call');
  waiting text[];
  ended text[];
begin
  if reply is null then
    perform lock_runs(family_of(asked) || array(select parent from open_runs where id = any(asked)));
    waiting := array(select id from open_runs run where id = any(asked) and not undoable and status_of(run) = any(statuses));
    ended := array(select id from outcomes where id = any(asked) and status = any(statuses) order by id for update);
    reply := cancel_runs(waiting) || jsonb_build_object('removed', cardinality(waiting || ended));
    perform end_runs(endings_of(waiting, 'cancelled'));
    perform erase_runs(waiting || ended);
    perform remember(args->'call', reply);
  end if;
  return next reply;
end $$;
