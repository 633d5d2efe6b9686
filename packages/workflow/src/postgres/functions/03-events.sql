-- The runs that wait for these events. The caller holds the events lock, which new waits take too, so either the
-- wait sees the event or the event sees the wait.
create or replace function waiters_for(keys bigint[]) returns text[] language plpgsql as $$
begin
  return array(
    select distinct waits.run from events cross join unnest(events.tags) tag
    join waits on waits.tags is not null and waits.tags[1] = tag and waits.tags <@ events.tags
    where events.key = any(keys)
  );
end $$;

-- Stores events and signals, each { id, name, run, tags, envelope, body }. Gives { verdicts, woke, triggered }.
-- A verdict is 'stored' or 'duplicate', or for a signal 'missing' or 'ended'.
create or replace function add_events(list jsonb, deferred boolean) returns jsonb language plpgsql as $$
declare
  keys bigint[];
  verdicts jsonb;
  triggered boolean;
begin
  with given as (
    select id, name, coalesce(run, '') as run, envelope, body, place, hash_of(name, id) as identity,
      case when run is null then tags else array[hash_of(run, name)] end as tags,
      case
        when run is null or exists (select from open_runs where open_runs.id = run and ending is null) then null
        when exists (select from events where events.run = event.run and identity = hash_of(event.name, event.id)) then 'duplicate'
        when exists (select from runs where runs.id = run) then 'ended'
        else 'missing'
      end as refusal
    from rows from (jsonb_to_recordset(list) as (id text, name text, run text, tags text[], envelope text, body text))
      with ordinality event(id, name, run, tags, envelope, body, place)
  ), stored as (
    insert into events (run, name, id, emitted_at, tags, envelope, payload, identity)
    select run, name, id, clock_timestamp(), tags, envelope, body, identity from given where refusal is null order by place
    on conflict do nothing
    returning key, run, name, emitted_at, tags, identity
  ), tagged as (
    insert into event_tags select distinct unnest(tags), emitted_at, key from stored
  ), delivered as (
    insert into deliveries select workflow, key, name from stored join triggers on event = name where run = '' returning 1
  )
  select array(select key from stored), exists (select from delivered), jsonb_agg(verdict order by place)
  into keys, triggered, verdicts
  from (
    select place, coalesce(refusal, case
      when row_number() over (partition by run, identity order by place) = 1 and (run, identity) in (select run, identity from stored)
      then 'stored' else 'duplicate'
    end) as verdict from given
  ) judged;

  if deferred then
    insert into nudges (kind, event) select 'event', unnest(keys);
    perform ring_at_commit('dispatch');
    return jsonb_build_object('verdicts', verdicts);
  end if;
  -- Only now, since the insert may have waited for a user's transaction with the same id.
  perform pg_advisory_xact_lock(lock_key('events'));
  return jsonb_build_object('verdicts', verdicts, 'triggered', triggered, 'woke', wake(waiters_for(keys)));
end $$;

-- args: call, events. Gives what `add_events` does.
create or replace function emit_events(args jsonb) returns setof json language plpgsql as $$
begin
  return next coalesce(recall(args->'call'), remember(args->'call', add_events(args->'events', not args ? 'call')));
end $$;

-- Starts args.run unless it is a duplicate, and gives args.signal to whichever run then stands for it.
-- Gives { original, verdict }, where `original` is as from `add_runs`.
create or replace function signal_with_start(args jsonb) returns setof json language plpgsql as $$
declare
  reply jsonb := recall(args->'call');
  original jsonb;
  signal jsonb;
begin
  if reply is null then
    original := add_runs(jsonb_build_array(args->'run'))->0;
    signal := (args->'signal') || jsonb_build_object('run', coalesce(original->1, args->'run'->'id'));
    reply := remember(args->'call', jsonb_build_object('original', original, 'verdict', case
      when original is null or original->2 = args->'run'->'name'
      then add_events(jsonb_build_array(signal), not args ? 'call')->'verdicts'->0
    end));
  end if;
  if args ? 'call' then perform ring_bell('work'); else perform ring_at_commit('work'); end if;
  return next reply;
end $$;
