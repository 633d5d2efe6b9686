-- Starts the child of a wait, and gives the run to wait for and whether it is the waiter's own. After a replay the
-- child is there already, and is replayed too unless it completed. Gives no id if another run has taken it.
create or replace function adopt(run_id text, child jsonb, out target text, out owned boolean) language plpgsql as $$
declare
  original jsonb := add_runs(jsonb_build_array(child))->0;
begin
  target := coalesce(original->>1, child->>'id');
  owned := original is null
    or target = child->>'id' and exists (select from runs where id = target and parent = run_id and name = child->>'name');
  if original is null then return; end if;
  if owned then
    -- Its input may come from a step that was undone and has run again.
    perform reopen(id, null, nullif(child->>'body', input)) from outcomes join runs using (id) where id = target and status <> 'completed';
    update open_runs set parent = run_id, brood = child->>'brood', patience = (child->>'patience')::integer where id = target;
  elsif target = child->>'id' then
    target := null;
  end if;
end $$;

-- Begins one wait: { name, kind, attempt, branches }, each { branch, delay, at, tags, signal, since, run, child, call }.
create or replace function add_wait(run_id text, wait jsonb) returns void language plpgsql as $$
declare
  given jsonb;
  added waits;
begin
  if exists (select from waits where run = run_id and name = wait->>'name') then return; end if;
  for given in select jsonb_array_elements(wait->'branches') loop
    select run_id, wait->>'name', coalesce(given->>'branch', ''), wait->>'kind', wait->>'attempt', clock_timestamp(),
      coalesce(from_epoch_ms((given->>'at')::numeric), clock_timestamp() + ms((given->>'delay')::numeric)), given->>'run', false, null, null,
      given->>'signal', given->>'event', given->>'match'
    into added;
    if given ? 'child' then
      select * into added.target, added.owned from adopt(run_id, given->'child');
      if added.target is null then
        insert into history (run, position, name, kind, attempt, status, value)
        values (run_id, next_position(run_id), added.name, added.kind, 1, 'taken', '');
        return;
      end if;
    elsif given ? 'call' then
      perform begin_call(run_id, added.name, given->'call');
    elsif given ? 'signal' then
      select array[hash_of(run_id, given->>'signal')], '-infinity' into added.tags, added.since;
    elsif given ? 'tags' then
      added.tags := texts(given->'tags');
      added.since := case when given->>'since' = 'wait' then added.began_at else (select created_at from runs where id = run_id) end;
    end if;
    if added.kind in ('child', 'result') then added.branch := added.target; end if;
    insert into waits select added.*;
    -- That run may be ending right now, unaware of this wait.
    if added.target is not null and not added.owned then
      insert into nudges (kind, run, target) values ('watch', run_id, added.target);
      perform announce('dispatch');
    end if;
  end loop;
end $$;

-- The earliest event that answers a wait: emitted in its time, and not consumed by another of the run's waits.
create or replace function first_event(wait waits) returns setof events language sql stable as $$
  select event.*
  from event_tags tagged join events event on event.key = tagged.event
  where tagged.tag = wait.tags[1]
    and tagged.emitted_at between wait.since and coalesce(wait.deadline, 'infinity')
    and event.tags @> wait.tags
    and not exists (select from history where run = wait.run and history.event = event.key)
  order by tagged.emitted_at, tagged.event
  limit 1
$$;

-- Moves each wait that has its answer into the history, in the order that the answers came. The caller holds the
-- run's lock, so delivery against timeout has one winner.
create or replace function resolve_waits(run_id text) returns void language plpgsql as $$
declare
  ready record;
begin
  <<looking>> loop
    for ready in
      select wait.name, coalesce(call.sent, wait.branch) as branch, wait.kind, wait.attempt, wait.began_at, wait.tags, event.key, event.run, event.emitted_at,
        coalesce(event.payload, outcome.value, call.value, '') as value,
        least(wait.deadline, event.emitted_at, outcome.ended_at, call.answered_at, clock_timestamp()) as answered_at,
        case
          when call.status is not null then call.status
          when event.key is not null or wait.tags is null and wait.target is null then 'completed'
          when outcome.id is not null then outcome.status
          when wait.deadline <= clock_timestamp() then 'timed-out'
          else 'missing'
        end as status
      from waits wait
      left join lateral first_event(wait) event on true
      left join outcomes outcome on outcome.id = wait.target and outcome.ended_at <= coalesce(wait.deadline, 'infinity')
      left join calls call on wait.kind = 'call' and (call.run, call.name) = (wait.run, wait.name)
      where wait.run = run_id and (
        wait.deadline <= clock_timestamp() or event.key is not null or outcome.id is not null or call.status is not null
        or wait.target is not null and not exists (select from runs where id = wait.target)
      )
      order by answered_at, wait.began_at
    loop
      continue when not exists (select from waits where run = run_id and name = ready.name);
      -- An earlier wait in this loop took the event, so what is left may come in another order.
      continue looking when exists (select from history where run = run_id and event = ready.key);
      delete from waits where run = run_id and name = ready.name;
      insert into history (run, position, name, kind, attempt, status, branch, event, took, value)
      values (
        run_id, next_position(run_id), ready.name, ready.kind, ready.attempt, ready.status, nullif(ready.branch, ''), ready.key,
        greatest(0, epoch_ms(now()) - epoch_ms(ready.began_at)), ready.value
      );
      if ready.kind = 'call' then delete from calls where run = run_id and name = ready.name; end if;
      -- Nobody else can take a signal, so the next wait need not pass over it.
      if ready.run <> '' then
        delete from event_tags where (tag, emitted_at, event) = (ready.tags[1], ready.emitted_at, ready.key);
      end if;
    end loop;
    return;
  end loop;
end $$;

create or replace function history_from(run_id text, first integer) returns json language sql stable as $$
  select coalesce(json_agg(entry), '[]') from (
    select position, name, kind, attempt, status, branch, value from history
    where run = run_id and position >= first order by position
  ) entry
$$;
