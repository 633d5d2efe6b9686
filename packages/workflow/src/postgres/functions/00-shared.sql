-- Small helpers. The functions that the client calls all take one jsonb and give rows of json.
--
-- To keep clear of deadlocks, a call takes the events lock first, if at all, then all the runs that it will
-- change at once, by id. Claims and recovery skip what is locked.

create or replace function ms(amount numeric) returns interval language sql immutable as $$
  select amount::double precision * interval '1 millisecond'
$$;

create or replace function epoch_ms(moment timestamptz) returns bigint language sql stable as $$
  select floor(extract(epoch from moment) * 1000)::bigint
$$;

create or replace function texts(list jsonb) returns text[] language sql immutable as $$
  select array(select jsonb_array_elements_text(list))
$$;

create or replace function lock_key(name text) returns bigint language sql stable as $$
  select hashtextextended(current_schema() || ' ' || name, 0)
$$;

create or replace function lock_runs(ids text[]) returns void language plpgsql as $$
begin
  perform from open_runs where id = any(ids) order by id for no key update;
end $$;

-- The reply that this call already had, if it is a resend. It waits for a first try that is still running.
create or replace function recall(call jsonb) returns jsonb language plpgsql as $$
declare
  receipt receipts;
begin
  perform pg_advisory_xact_lock(lock_key(call->>'line'));
  select * into receipt from receipts where line = call->>'line';
  if receipt.number > (call->>'number')::bigint then
    raise 'a later call has overtaken this one';
  end if;
  return case when receipt.number = (call->>'number')::bigint then receipt.reply end;
end $$;

create or replace function remember(call jsonb, answer jsonb) returns jsonb language plpgsql as $$
begin
  insert into receipts values (call->>'line', (call->>'number')::bigint, now(), answer)
  on conflict (line) do update set number = excluded.number, written_at = excluded.written_at, reply = excluded.reply;
  return answer;
end $$;

-- Why a worker's claim on a run no longer stands.
create or replace function loss_of(run_id text) returns text language sql stable as $$
  select coalesce((select status from outcomes where id = run_id and status = 'cancelled'), 'released')
$$;

create or replace function status_of(run open_runs) returns text language sql stable as $$
  select case
    when run.worker is not null then 'running'
    when run.due_at <= now() then 'queued'
    when run.suspended then 'suspended'
    else 'scheduled'
  end
$$;
