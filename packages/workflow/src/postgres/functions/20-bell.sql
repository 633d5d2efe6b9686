-- How writers wake workers. NOTIFY holds a lock on the whole server while its transaction commits, so only the first
-- write after a worker's look notifies. The others share an advisory lock until they commit, which tells the next
-- look that it must be repeated. The topics 'work', 'dispatch' and 'outbox' each have a bell.

-- Call it last in a transaction. Says whether a worker is told.
create or replace function ring_bell(topic text) returns boolean language plpgsql as $$
begin
  if pg_try_advisory_xact_lock_shared(lock_key(topic)) and nextval(topic || '_bell') > 1 then return false; end if;
  perform announce(topic);
  return true;
end $$;

-- Takes the reply of a write in the same statement. If that rang, it commits at once and waits for the disk after,
-- so the worker wakes meanwhile. The log is written in order: the sender's reply and the worker's claim each wait
-- for a later commit, and so for this one too. A `set` clause would forbid the commit, so a default names the sequence.
create or replace procedure wake_then_flush(inout reply jsonb, flushes regclass default 'flushes') language plpgsql as $$
begin
  if reply->'rang' = 'true' then
    perform set_config('synchronous_commit', 'off', true);
    commit;
    perform setval(flushes, 1);
  end if;
end $$;

-- For a user's transaction, which may go on for long or roll back.
create or replace function ring_at_commit(topic text) returns void language plpgsql as $$
begin
  insert into knocks values (topic);
end $$;

-- By the commit, the transaction may have gone back to a role that has no rights here.
create or replace function answer_knock() returns trigger language plpgsql security definer as $$
begin
  delete from knocks where ctid = new.ctid;
  -- It may have stored nothing, and have taken for a duplicate what is not yet on the disk.
  perform setval('flushes', 1), ring_bell(new.topic);
  return null;
end $$;

drop trigger if exists at_commit on knocks;
create constraint trigger at_commit after insert on knocks deferrable initially deferred for each row execute function answer_knock();

-- Call it before a look. It has the next write notify, and says whether one that did not is still committing.
create or replace function arm_bell(topic text) returns boolean language plpgsql as $$
declare
  bell regclass := topic || '_bell';
begin
  if pg_sequence_last_value(bell) is not null then perform setval(bell, 1, false); end if;
  return not (pg_try_advisory_lock(lock_key(topic)) and pg_advisory_unlock(lock_key(topic)));
end $$;
