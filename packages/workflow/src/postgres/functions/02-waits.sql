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
  wait waits;
  answer history;
begin
  answer.position := coalesce((select max(position) from history where run = run_id), -1);
  for ready in
    select pending, outcome.status, outcome.value
    from waits pending
    left join lateral first_event(pending) event on true
    left join outcomes outcome on outcome.id = pending.child
    where pending.run = run_id and (
      pending.deadline <= clock_timestamp() or event.key is not null or outcome.id is not null
      or pending.child is not null and not exists (select from runs where id = pending.child)
    )
    order by least(pending.deadline, event.emitted_at, outcome.ended_at)
  loop
    wait := ready.pending;
    answer.event := null;
    if wait.kind = 'event' then
      -- Looked up again, since an earlier wait in this loop may have taken the event.
      select key, payload into answer.event, answer.value from first_event(wait);
      continue when answer.event is null and coalesce(wait.deadline > clock_timestamp(), true);
      answer.status := case when answer.event is null then 'timed-out' else 'completed' end;
    else
      answer.value := ready.value;
      answer.status := case when wait.kind = 'child' then coalesce(ready.status, 'missing') else 'completed' end;
    end if;
    answer.position := answer.position + 1;
    delete from waits where run = run_id and name = wait.name;
    insert into history (run, position, name, kind, attempt, status, event, value)
    values (run_id, answer.position, wait.name, wait.kind, wait.attempt, answer.status, answer.event, coalesce(answer.value, ''));
  end loop;
end $$;

create or replace function history_from(run_id text, first integer) returns json language sql stable as $$
  select coalesce(json_agg(entry), '[]') from (
    select position, name, kind, attempt, status, value from history
    where run = run_id and position >= first order by position
  ) entry
$$;
