-- Removes up to 500 runs that ended longer ago than args.retention, among the dead letters if args.dead and else
-- among the rest. Gives whether there may be more.
create or replace function sweep_runs(args jsonb) returns setof json language plpgsql as $$
declare
  ids text[] := array(
    select id from outcomes
    where (shelved is null) = (not (args->'dead')::boolean) and ended_at < now() - ms((args->'retention')::numeric)
      and not exists (select from waits where target = outcomes.id)
    order by ended_at limit 500 for update skip locked
  );
begin
  perform erase_runs(ids);
  return next to_json(cardinality(ids) = 500);
end $$;

-- Gives the time before which events may go: older than args.retention, and than every open run, which may yet wait
-- for one. Gives null if no event is that old.
create or replace function event_horizon(args jsonb) returns setof json language sql stable as $$
  select coalesce(to_json(case
    when (select emitted_at from events where run = '' order by key limit 1) < horizon
    then epoch_ms(least(horizon, (select min(created_at) from open_runs)))
  end), 'null')
  from (select now() - ms((args->'retention')::numeric) as horizon) cutoff
$$;

-- Looks at 500 events after the key args.after, and removes those from before args.horizon. Gives the last key if
-- there may be more.
create or replace function sweep_events(args jsonb) returns setof json language plpgsql as $$
declare
  keys bigint[] := array(
    select key from (select key, emitted_at from events where key > (args->'after')::bigint order by key limit 500) oldest
    where emitted_at < from_epoch_ms((args->'horizon')::numeric) order by key
  );
begin
  with gone as (
    delete from events where key = any(keys) and run = '' and not exists (select from deliveries where event = key)
    returning key, emitted_at, tags
  )
  delete from event_tags using gone, unnest(gone.tags) own(tag)
  where (event_tags.tag, event_tags.emitted_at, event) = (own.tag, gone.emitted_at, key);
  return next coalesce(to_json(keys[500]), 'null');
end $$;
