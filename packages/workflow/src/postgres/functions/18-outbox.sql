-- Stores args.parcels, each { destination, queue, token, text }, for a relay to deliver. Gives their numbers.
create or replace function post_parcels(args jsonb) returns setof json language plpgsql as $$
begin
  perform ring_at_commit('outbox');
  return query
    with posted as (
      insert into outbox (destination, queue, kind, token, text)
      select destination, queue, 'send', token, text
      from rows from (jsonb_to_recordset(args->'parcels') as (destination text, queue text, token text, text text))
        with ordinality parcel(destination, queue, token, text, place)
      order by place
      returning number
    )
    select json_agg(number) from posted;
end $$;

-- Gives whether any of args.numbers is still in the outbox.
create or replace function has_errands(args jsonb) returns setof json language sql stable as $$
  select to_json(exists (select from outbox where number = any(texts(args->'numbers')::bigint[])))
$$;

-- Begins the call of a wait: { id, sent, destination, queue, text }. If the run was replayed, and an earlier call of
-- that name completed after the run had stopped waiting, that one stands.
create or replace function begin_call(run_id text, wait_name text, call jsonb) returns void language plpgsql as $$
begin
  delete from calls where run = run_id and name = wait_name and status is distinct from 'completed';
  insert into calls (run, name, id, sent, destination, queue)
  values (run_id, wait_name, call->>'id', call->>'sent', call->>'destination', call->>'queue')
  on conflict do nothing;
  if not found then return; end if;
  insert into outbox (destination, queue, kind, token, text)
  values (call->>'destination', call->>'queue', 'call', call->>'id', call->>'text');
end $$;

-- Stops what these runs have called: it is never sent, or else a cancel follows it.
create or replace function cancel_calls(ids text[]) returns void language plpgsql as $$
begin
  with pending as (
    select * from calls where run = any(ids) and status is null
  ), unsent as (
    delete from outbox where number = any(array(
      select number from outbox where kind = 'call' and token in (select id from pending) and leased_until is null
      for update skip locked
    ))
    returning token
  )
  insert into outbox (destination, queue, kind, token, text)
  select destination, queue, 'cancel', id, '' from pending where id not in (select token from unsent);
  if found then perform announce('outbox'); end if;
end $$;

-- Stores how the last errands went, and leases the next. Gives { holder, lookAgain }, and then a row for each, oldest first.
-- args: done, stalled and refused, as numbers; destinations; the queues to skip; lease and postpone, in milliseconds
create or replace function exchange_errands(args jsonb) returns setof json language plpgsql as $$
declare
  skipped text[] := texts(args->'skip');
begin
  perform pg_advisory_xact_lock(lock_key('outbox'));
  delete from outbox where number = any(texts(args->'done')::bigint[]);
  update outbox set leased_until = now() where number = any(texts(args->'stalled')::bigint[]);
  update outbox set leased_until = now(), due_at = now() + ms((args->'postpone')::numeric)
  where number = any(texts(args->'refused')::bigint[]);

  return next (select json_build_object('holder', id, 'lookAgain', arm_bell('outbox')) from holder);
  return query
    with head as (
      -- A queue has one relay at a time.
      select errand.number, bool_or(leased_until > clock_timestamp()) over (partition by destination, queue) as taken,
        sum(octet_length(text)) over (order by number) - octet_length(text) as bytes_before
      from unnest(texts(args->'destinations')) wanted(name), lateral (
        select * from outbox where destination = wanted.name and due_at <= clock_timestamp() and queue <> all(skipped)
        order by number limit 500
      ) errand
    ), leased as (
      update outbox set leased_until = clock_timestamp() + ms((args->'lease')::numeric)
      where number = any(array(select number from head where taken is not true and bytes_before < 4194304))
      returning number, destination, queue, kind, token, text
    )
    select to_json(leased) from leased order by number;
end $$;

-- Stores args.answers, each { id, status, value }, and wakes the runs that called them. Gives { woke, unheeded }, the
-- latter being the ids whose runs completed without waiting for them.
create or replace function answer_calls(args jsonb) returns setof json language plpgsql as $$
declare
  ids text[] := texts(jsonb_path_query_array(args, '$.answers[*].id'));
  callers text[];
begin
  perform lock_runs(array(select run from calls where id = any(ids)));
  with answered as (
    update calls set status = answer.status, value = answer.value, answered_at = clock_timestamp()
    from jsonb_to_recordset(args->'answers') answer(id text, status text, value text)
    where calls.id = answer.id and calls.status is null
    returning run
  )
  select array_agg(run) into callers from answered;
  return next json_build_object('woke', wake(callers), 'unheeded', array(
    select calls.id from calls join outcomes on outcomes.id = calls.run where calls.id = any(ids) and outcomes.status = 'completed'
  ));
end $$;
