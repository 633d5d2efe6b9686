-- Stores events, and wakes the runs that wait for them. args: call; events, each { id, name, tags, envelope, body }
create or replace function emit_events(args jsonb) returns setof json language plpgsql as $$
declare
  woke jsonb := recall(args->'call');
  waiting text[];
begin
  if woke is null then
    -- New waits take this lock too, so either the wait sees the event or the event sees the wait.
    perform pg_advisory_xact_lock(lock_key('events'));
    with stored as (
      insert into events (id, name, emitted_at, tags, envelope, payload)
      select id, name, clock_timestamp(), tags, envelope, body
      from jsonb_to_recordset(args->'events') event(id text, name text, tags text[], envelope text, body text)
      returning key, emitted_at, tags
    ), tagged as (
      insert into event_tags select distinct unnest(tags), emitted_at, key from stored
    )
    select array_agg(distinct waits.run) into waiting
    from stored cross join unnest(stored.tags) tag
    join waits on waits.tags is not null and waits.tags[1] = tag and waits.tags <@ stored.tags;
    woke := remember(args->'call', to_jsonb(waiting is not null and wake(waiting)));
  end if;
  return next woke;
end $$;
