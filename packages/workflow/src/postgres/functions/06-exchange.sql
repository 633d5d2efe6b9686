-- Applies each settlement whose claim still stands. Gives { refused, woke }.
create or replace function settle(worker_id text, settlements jsonb) returns jsonb language plpgsql as $$
declare
  refused jsonb;
  endings jsonb;
  backs jsonb;
begin
  -- A settlement names its run's parent, so that all the locks can be taken at once.
  if settlements @? '$[*].parent' then
    perform lock_runs(texts(jsonb_path_query_array(settlements, '$[*].id') || jsonb_path_query_array(settlements, '$[*].parent')));
  end if;
  with given as (
    select item, place - 1 as place, item->>'id' as id, item->>'to' in ('completed', 'failed') as ends
    from jsonb_array_elements(settlements) with ordinality listed(item, place)
    order by item->>'id' collate "C"
  ), fenced as (
    select given.*, (
      select run.worker = worker_id and run.token = (item->'token')::bigint
      from open_runs run where run.id = given.id for no key update
    ) is true as stands
    from given offset 0
  )
  select
    coalesce(jsonb_agg(jsonb_build_array(place, id)) filter (where not stands), '[]'),
    jsonb_agg(item) filter (where stands and ends),
    jsonb_agg(item) filter (where stands and not ends)
  into refused, endings, backs from fenced;

  if backs is not null then
    update open_runs run set
      worker = null,
      token = null,
      suspended = back."to" = 'suspended',
      attempt = case when back."to" = 'retrying' then back.attempt + 1 else run.attempt end,
      crashes = case when back."to" = 'released' then run.crashes else 0 end,
      suspect = run.suspect and back."to" = 'released',
      due_at = case
        when back."to" <> 'suspended' then coalesce(now() + ms(back.delay), run.due_at)
        when run.woken then now()
        else (select min(deadline) from waits where waits.run = run.id)
      end
    from jsonb_to_recordset(backs) back(id text, "to" text, attempt integer, delay numeric)
    where run.id = back.id;
  end if;

  return jsonb_build_object(
    'refused', (select coalesce(jsonb_agg(jsonb_build_array(pair->0, loss_of(pair->>1))), '[]') from jsonb_array_elements(refused) pair),
    'woke', (endings is not null and end_runs(endings)) or backs is not null
  );
end $$;

-- Claims up to `want` due runs, taking first the workflow that has waited longest. Gives their ids, oldest first.
create or replace function claim(worker_id text, claim_token bigint, names text[], want integer, suspects boolean)
returns text[] language plpgsql as $$
declare
  due_name text;
  ids text[] := '{}';
begin
  for due_name in
    select listed.name from unnest(names) listed(name), lateral (
      select due_at from open_runs
      where name = listed.name and suspect = suspects and worker is null and due_at <= (select clock_timestamp())
      order by due_at limit 1
    ) oldest order by oldest.due_at
  loop
    with chosen as (
      select id from open_runs
      where name = due_name and suspect = suspects and worker is null and due_at <= (select clock_timestamp())
      order by due_at limit want - cardinality(ids)
      for no key update skip locked
    ), taken as (
      update open_runs run set worker = worker_id, token = claim_token, claims = claims + 1, suspended = false, woken = false
      where run.id = any(array(select id from chosen))
      returning run.id, run.due_at
    )
    select ids || array_agg(id order by due_at) into ids from taken;
    exit when cardinality(ids) >= want;
  end loop;
  return ids;
end $$;

-- The worker's one call: settles what has ended, then claims.
-- args: call, worker, names, settlements, want, takesSuspect
-- Gives { refused, woke, dueIn }, then a row for each run that was claimed, with its history if it has any.
create or replace function exchange(args jsonb) returns setof json language plpgsql as $$
declare
  worker_id text := args->>'worker';
  claim_token bigint := args->'call'->'number';
  names text[] := texts(args->'names');
  want integer := args->'want';
  reply jsonb := recall(args->'call');
  ids text[] := '{}';
begin
  if reply is not null then
    ids := array(select id from open_runs where worker = worker_id and token = claim_token order by due_at);
  else
    reply := case when args->'settlements' = '[]' then '{"refused": []}' else settle(worker_id, args->'settlements') end;
    -- A worker that was taken for dead claims nothing until its next beat has registered it again.
    if want > 0 and exists (select from workers where id = worker_id) then
      if (args->'takesSuspect')::boolean then ids := claim(worker_id, claim_token, names, 1, true); end if;
      if want > cardinality(ids) then ids := ids || claim(worker_id, claim_token, names, want - cardinality(ids), false); end if;
      perform resolve_waits(run) from (select distinct run from waits where run = any(ids)) waiting;
    end if;
    if args->'settlements' <> '[]' or ids <> '{}' then perform remember(args->'call', reply); end if;
  end if;

  if cardinality(ids) < want then
    reply := reply || jsonb_strip_nulls(jsonb_build_object('dueIn', (
      select greatest(1, ceil(extract(epoch from min(next.due_at) - clock_timestamp()) * 1000))
      from unnest(names) listed(name), lateral (
        select due_at from open_runs
        where name = listed.name and not suspect and worker is null and due_at > now()
        order by due_at limit 1
      ) next
      having count(*) > 0
    )));
  end if;
  return next reply;

  return query
    select json_build_array(
      run.id, run.name, run.attempt, run.suspect, run.crashes, run.parent, epoch_ms(runs.created_at), runs.envelope, runs.input,
      case when run.claims > 1 then history_from(run.id, 0) end,
      case when run.claims > 1 then (select json_agg(wait) from (select name, kind, attempt from waits where waits.run = run.id) wait) end
    )
    from unnest(ids) with ordinality claimed(id, place)
    join open_runs run on run.id = claimed.id
    join runs on runs.id = claimed.id
    order by claimed.place;
end $$;
