-- Does what up to 1,000 nudges ask. Gives { ids, workers } as `cancel_runs` does, with `done`, how many there were,
-- and `lookAgain`.
create or replace function take_nudges(args jsonb) returns setof json language plpgsql as $$
declare
  taken nudges[];
  waiting text[] := '{}';
  doomed text[];
  look_again boolean := arm_bell('dispatch');
begin
  with gone as (
    delete from nudges where number = any(array(select number from nudges order by number limit 1000 for update skip locked))
    returning nudges as nudge
  )
  select coalesce(array_agg(nudge), '{}') into taken from gone;

  if exists (select from unnest(taken) where kind = 'event') then
    perform pg_advisory_xact_lock(lock_key('events'));
    waiting := waiters_for(array(select event from unnest(taken) where kind = 'event'));
  end if;
  doomed := array(select target from unnest(taken) where kind = 'cancel');
  -- With a target locked, it has either ended or will see the wait when it does.
  perform lock_runs(waiting || family_of(doomed) || array(select unnest(array[run, target]) from unnest(taken)));
  perform wake(waiting || array(
    select run from unnest(taken) where kind = 'watch' and not exists (select from open_runs where id = target)
  ));
  return next cancel_runs(doomed) || jsonb_build_object('done', cardinality(taken), 'lookAgain', look_again);
end $$;

-- Gives the oldest events that args.triggers, each { event, workflow }, have yet to start a run for.
create or replace function read_deliveries(args jsonb) returns setof json language sql stable as $$
  select json_build_object('workflow', given.workflow, 'event', event.name, 'key', event.key, 'envelope', envelope, 'body', payload)
  from jsonb_to_recordset(args->'triggers') given(event text, workflow text), lateral (
    select event from deliveries where workflow = given.workflow and name = given.event order by event limit 200
  ) delivery
  join events event on event.key = delivery.event
  order by event.key limit 200
$$;

-- Ends args.deliveries, each { key, workflow, run, failure }. Whoever ends one first starts its `run`, if it has
-- one: as a dead letter, if it has a `failure`.
create or replace function deliver(args jsonb) returns setof json language plpgsql as $$
declare
  won jsonb;
begin
  with given as (
    select * from jsonb_to_recordset(args->'deliveries') delivery(key bigint, workflow text, run jsonb, failure text)
  ), ended as (
    delete from deliveries where ctid = any(array(
      select deliveries.ctid from given join deliveries on (deliveries.event, deliveries.workflow) = (given.key, given.workflow)
      order by deliveries.event, deliveries.workflow for update of deliveries
    ))
    returning event, workflow
  )
  select jsonb_agg(given order by key) into won from given where run is not null and (key, workflow) in (select * from ended);

  if won is not null then
    perform add_runs(jsonb_path_query_array(won, '$[*].run'));
    perform end_runs((
      select jsonb_agg(jsonb_build_object('id', run->>'id', 'to', 'failed', 'value', failure))
      from jsonb_to_recordset(won) delivery(run jsonb, failure text) where failure is not null
    ));
  end if;
  return next to_json(won is not null);
end $$;

-- Forgets the triggers of args.workflow, and the events that wait for it. Gives whether it had any.
create or replace function remove_triggers(args jsonb) returns setof json language plpgsql as $$
declare
  reply jsonb := recall(args->'call');
begin
  if reply is null then
    delete from deliveries where workflow = args->>'workflow';
    delete from triggers where workflow = args->>'workflow';
    reply := remember(args->'call', to_jsonb(found));
  end if;
  return next reply;
end $$;
