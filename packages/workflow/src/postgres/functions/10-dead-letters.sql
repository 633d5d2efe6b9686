-- Gives the dead letters past args.cursor: the next 100, or those among args.ids.
create or replace function read_dead(args jsonb) returns setof json language plpgsql as $$
declare
  ids text[] := case
    when args ? 'ids' then texts(args->'ids')
    else array(select id from outcomes where shelved > (args->'cursor')::bigint order by shelved limit 100)
  end;
begin
  return query
    select json_build_object(
      'id', id, 'name', runs.name, 'envelope', runs.envelope, 'body', runs.input, 'error', outcome.value,
      'attempt', outcome.attempt, 'failedAt', epoch_ms(outcome.ended_at), 'cursor', outcome.shelved
    )
    from outcomes outcome join runs using (id)
    where outcome.id = any(ids) and outcome.status = 'failed'
    order by outcome.shelved;
end $$;

-- Forgets the failure that ended a run, so that a replay tries again: that of `culprit` or, if the handler threw
-- an error of its own, one that the history ends with. Failures after it were never handled either.
create or replace function forget_failure(run_id text, culprit text) returns void language sql as $$
  delete from history where run = run_id and name in (
    select name from history
    where run = run_id and status not in ('completed', 'retrying')
      and position >= (select max(position) from history where run = run_id and (culprit is null or name = culprit))
  )
$$;

-- Takes args.ids out of the dead letters: open again if args.replay, else away for good. Gives how many.
create or replace function clear_dead(args jsonb) returns setof json language plpgsql as $$
declare
  total jsonb := recall(args->'call');
  ids text[];
  culprits text[];
begin
  if total is null then
    with cleared as (
      delete from outcomes where id = any(texts(args->'ids')) and status = 'failed' returning id, culprit
    )
    select coalesce(array_agg(id), '{}'), array_agg(culprit) into ids, culprits from cleared;
    if (args->'replay')::boolean then
      perform forget_failure(id, culprit) from unnest(ids, culprits) cleared(id, culprit);
      insert into open_runs (id, name, parent, due_at, claims) select id, name, parent, now(), 1 from runs where id = any(ids);
    else
      delete from history where run = any(ids);
      delete from runs where id = any(ids);
    end if;
    total := remember(args->'call', to_jsonb(cardinality(ids)));
  end if;
  return next total;
end $$;
