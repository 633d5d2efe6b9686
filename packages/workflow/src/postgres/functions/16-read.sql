-- Gives { status, value, progress } for each of args.ids. The result or error and the state come only if args.values.
create or replace function read_runs(args jsonb) returns setof json language sql stable as $$
  select json_strip_nulls(json_build_object(
    'status', coalesce(outcome.status, status_of(run)),
    'value', case when (args->'values')::boolean then outcome.value end,
    'progress', case when (args->'values')::boolean then (select value from states where id = asked.id) end
  ))
  from jsonb_array_elements_text(args->'ids') with ordinality asked(id, place)
  left join outcomes outcome on outcome.id = asked.id
  left join open_runs run on run.id = asked.id
  order by asked.place
$$;

-- Gives the loss of each of args.ids.
create or replace function read_losses(args jsonb) returns setof json language sql stable as $$
  select to_json(loss_of(id)) from jsonb_array_elements_text(args->'ids') with ordinality asked(id, place) order by place
$$;

-- Gives all that is stored about each of args.ids, but for its history and its result.
create or replace function describe_runs(args jsonb) returns setof json language sql stable as $$
  select json_strip_nulls(json_build_object(
    'id', runs.id, 'name', runs.name, 'key', nullif(runs.key, ''), 'priority', runs.priority, 'parent', runs.parent,
    'status', coalesce(outcome.status, status_of(run)), 'envelope', runs.envelope, 'body', runs.input,
    'progress', (select value from states where id = runs.id),
    'error', coalesce(case when outcome.status = 'failed' then outcome.value end, (select value from undoings where id = runs.id)),
    'sentAt', epoch_ms(runs.created_at), 'endedAt', epoch_ms(outcome.ended_at), 'worker', run.worker,
    'failures', coalesce(run.attempt - 1, outcome.attempt - (outcome.status <> 'failed')::integer),
    'dueAt', case when run.due_at > now() and run.worker is null then epoch_ms(run.due_at) end,
    'position', (extract(epoch from runs.created_at) * 1000000)::bigint
  ))
  from jsonb_array_elements_text(args->'ids') with ordinality asked(id, place)
  join runs on runs.id = asked.id
  left join outcomes outcome on outcome.id = runs.id
  left join open_runs run on run.id = runs.id
  order by asked.place
$$;

-- Describes up to args.limit runs, newest first.
-- args: name, statuses, key, parent, tags, since, until; and after, the [position, id] that the page before ended on
create or replace function list_runs(args jsonb) returns setof json language plpgsql as $$
declare
  statuses text[] := texts(args->'statuses');
  most integer := args->'limit';
  places text[] := array['runs where true'];
  ids jsonb;
  wanted text := concat_ws(' and ', 'true',
    case when args ? 'name' then $q$runs.name = $1->>'name'$q$ end,
    case when args ? 'key' then $q$runs.key = $1->>'key' and runs.key <> ''$q$ end,
    case when args ? 'parent' then $q$runs.parent = $1->>'parent'$q$ end,
    case when args ? 'tags' then 'runs.tags @> $3' end,
    case when args ? 'since' then $q$runs.created_at >= from_epoch_ms(($1->'since')::numeric)$q$ end,
    case when args ? 'until' then $q$runs.created_at < from_epoch_ms(($1->'until')::numeric)$q$ end,
    case when args ? 'after' then $q$runs.created_at <= $4 and (runs.created_at, runs.id) < ($4, $1->'after'->>1)$q$ end
  );
begin
  -- One query for each place that such runs are in, so that the planner can start from the smaller side.
  if args ? 'statuses' then
    places := array_remove(array[
      case when statuses && '{scheduled,queued,suspended,undoing,expired}'
        then $q$runs join open_runs run using (id) where status_of(run) = any(array_remove($2, 'running'))$q$ end,
      case when statuses && '{running}' then 'runs join open_runs using (id) where worker is not null and ending is null' end,
      case when statuses && '{failed}' then 'runs join outcomes using (id) where shelved is not null' end,
      case when statuses && '{completed,cancelled,expired}' then 'runs join outcomes using (id) where status = any($2) and shelved is null' end
    ], null);
  end if;
  execute format('select jsonb_agg(id) from (select id from (%s) found order by created_at desc, id desc limit %s) page', (
    select string_agg(format('(select runs.id, runs.created_at from %s and %s order by 2 desc, 1 desc limit %s)', place, wanted, most), ' union all ')
    from unnest(places) place
  ), most)
  into ids using args, statuses, texts(args->'tags'), timestamptz 'epoch' + (args->'after'->0)::bigint * interval '1 microsecond';
  return query select describe_runs(jsonb_build_object('ids', coalesce(ids, '[]')));
end $$;

-- Gives { history, waits } for args.id, or no row if there is no such run.
create or replace function read_steps(args jsonb) returns setof json language sql stable as $$
  select json_strip_nulls(json_build_object(
    'history', (select coalesce(json_agg(entry), '[]') from (
      select name, kind, attempt, status, branch, value, took, epoch_ms(recorded_at) as "recordedAt"
      from history where run = runs.id order by position
    ) entry),
    'waits', (select coalesce(json_agg(wait), '[]') from (
      select name, kind, attempt, epoch_ms(min(began_at)) as "beganAt", epoch_ms(min(deadline)) as deadline, min(target) as target,
        (select sent from calls where run = runs.id and calls.name = waits.name) as sent,
        json_agg(json_build_object('signal', signal, 'event', event_name, 'match', match) order by branch)
          filter (where tags is not null) as awaits
      from waits where run = runs.id group by name, kind, attempt order by min(began_at)
    ) wait)
  )) from runs where id = args->>'id'
$$;

-- Gives the number of runs with each status.
create or replace function count_runs(args jsonb) returns setof json language sql stable as $$
  select coalesce(json_object_agg(status, total), '{}') from (
    select status, count(*) as total
    from (select status_of(run) as status from open_runs run union all select status from outcomes) statuses group by status
  ) counted
$$;

-- Describes each worker that seems alive by args.rules.
create or replace function read_workers(args jsonb) returns setof json language sql as $$
  select json_build_object(
    'id', id, 'host', host, 'pid', pid, 'names', names, 'seenAt', epoch_ms(beat_at),
    'rules', about->'rules', 'limits', about->'limits',
    'held', array(select id from open_runs where worker = workers.id)
  )
  from workers, connected_keys() connected
  where (not verified or hashtextextended(id, 0) = any(connected))
    and beat_at > now() - ms((args->'rules'->'silent'->'silence')::numeric)
  order by id
$$;
