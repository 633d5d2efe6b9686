-- Small helpers. The functions that the client calls all take one jsonb, `args`, and give rows of json.
--
-- To keep clear of deadlocks, a call takes the events lock first, if at all, then all the runs that it will change
-- at once, by id. Claims and chores skip what is locked. A write in a user's transaction has no `call`: it takes
-- none of these locks, and leaves a nudge instead.
--
-- The first or last of many rows is asked for with `order by` and `limit 1`. A plan for `min` or `max` that was made
-- while the table was small reads them all.

create or replace function ms(amount numeric) returns interval language sql immutable as $$
  select amount::double precision * interval '1 millisecond'
$$;

create or replace function epoch_ms(moment timestamptz) returns bigint language sql stable as $$
  select (date_part('epoch', moment) * 1000000)::bigint / 1000
$$;

create or replace function from_epoch_ms(amount numeric) returns timestamptz language sql stable as $$
  select timestamptz 'epoch' + ms(amount)
$$;

create or replace function ms_until(moment timestamptz) returns bigint language sql as $$
  select ceil(extract(epoch from moment - clock_timestamp()) * 1000)::bigint
$$;

create or replace function texts(list jsonb) returns text[] language sql immutable as $$
  select array(select jsonb_array_elements_text(list))
$$;

create or replace function hash_of(first text, second text) returns text language sql stable as $$
  select encode(substr(sha256(convert_to(octet_length(first)::text || ' ' || first || second, 'UTF8')), 1, 18), 'base64')
$$;

-- Every caller's search path is fixed, so a plan may keep this.
create or replace function own_schema() returns text language sql immutable as $$
  select current_schema()::text
$$;

create or replace function lock_key(name text) returns bigint language sql immutable as $$
  select hashtextextended(own_schema() || ' ' || name, 0)
$$;

create or replace function channel_suffix() returns text language sql immutable as $$
  select left(encode(sha256(convert_to(own_schema(), 'UTF8')), 'hex'), 16)
$$;

create or replace function lock_runs(ids text[]) returns void language plpgsql as $$
begin
  perform from open_runs where id = any(ids) order by id for no key update;
end $$;

create or replace function next_position(run_id text) returns integer language plpgsql as $$
begin
  return coalesce((select position + 1 from history where run = run_id order by position desc limit 1), 0);
end $$;

-- Notifies at commit, which takes a global lock. So frequent writes ring a bell, or notify afterwards.
create or replace function announce(topic text) returns void language sql as $$
  select pg_notify('scallion_' || topic || '_' || channel_suffix(), '')
$$;

-- The reply that this call already had, if it is a resend. It waits for a first try that is still running.
create or replace function recall(call jsonb) returns jsonb language plpgsql strict as $$
declare
  receipt receipts;
begin
  perform pg_advisory_xact_lock(lock_key(call->>'line'));
  select * into receipt from receipts where line = call->>'line';
  if receipt.number > (call->>'number')::bigint then
    raise 'a later call has overtaken this one';
  end if;
  if receipt.number is distinct from (call->>'number')::bigint then return null; end if;
  -- The first try may have been cut short in `wake_then_flush`.
  perform setval('flushes', 1);
  return receipt.reply;
end $$;

create or replace function remember(call jsonb, answer jsonb) returns jsonb language plpgsql as $$
begin
  if call is null then return answer; end if;
  insert into receipts values (call->>'line', (call->>'number')::bigint, now(), answer)
  on conflict (line) do update set number = excluded.number, written_at = excluded.written_at, reply = excluded.reply;
  return answer;
end $$;

-- A claim on a run that has since been cancelled still stands, so that the steps in flight can be stored.
create or replace function standing_of(holds boolean, ending text, undoing boolean) returns text language sql immutable as $$
  select case when holds is not true then 'lost' when ending is null or undoing then 'stands' else 'cancelled' end
$$;

-- Why a worker may not go on with a run.
create or replace function loss_of(run_id text) returns text language sql stable as $$
  select case
    when exists (select from open_runs where id = run_id and ending = 'cancelled') then 'cancelled'
    when exists (select from outcomes where id = run_id and status = 'cancelled') then 'cancelled'
    when exists (select from runs where id = run_id) then 'released'
    else 'cancelled'
  end
$$;

create or replace function status_of(run open_runs) returns text language sql stable as $$
  select case
    when run.id is null then null
    when run.ending is not null then 'undoing'
    when run.worker is not null then 'running'
    when run.expires_at <= now() then 'expired'
    when run.lined or run.due_at <= now() then 'queued'
    when run.suspended then 'suspended'
    else 'scheduled'
  end
$$;
