-- Ends the claims on runs that go on. `backs` lists { id, to, attempt, delay, began }.
create or replace function put_back(backs jsonb) returns void language plpgsql as $$
begin
  update open_runs run set
    worker = null,
    token = null,
    suspended = back."to" = 'suspended',
    lined = back."to" = 'released' and back.delay is null and (run.ranked or run.suspect),
    retrying = back."to" <> 'suspended' or run.ending is not null
      or run.key <> '' and exists (select from waits where waits.run = run.id and kind = 'backoff'),
    attempt = case when back."to" = 'retrying' then back.attempt + 1 else run.attempt end,
    crashes = case when back."to" = 'released' then run.crashes else 0 end,
    suspect = run.suspect and back."to" = 'released' and back.delay is null,
    expires_at = case when back.began is null then run.expires_at end,
    due_at = case
      when back."to" = 'suspended' then least(run.wake_at, (select min(deadline) from waits where waits.run = run.id))
      else coalesce(now() + ms(back.delay), run.due_at)
    end
  from jsonb_to_recordset(backs) back(id text, "to" text, attempt integer, delay numeric, began boolean)
  where run.id = back.id;
end $$;

-- Ends runs whose undos are all done, as was settled before those began.
create or replace function end_undone(ids text[]) returns boolean language plpgsql as $$
declare
  endings jsonb;
begin
  with undone as (delete from undoings where id = any(ids) returning id, ending as "to", attempt, culprit, value)
  select jsonb_agg(undone) into endings from undone;
  return end_runs(endings);
end $$;

-- The items at these distinct places of a list, from 0. To build a list is slow, and it is mostly all of them.
create or replace function items_at(list jsonb, places integer[]) returns jsonb language plpgsql as $$
begin
  if cardinality(places) = jsonb_array_length(list) then return list; end if;
  return (select jsonb_agg(list->place) from unnest(places) place);
end $$;

-- Applies each settlement whose claim still stands. Gives { refused, woke }.
create or replace function settle(worker_id text, settlements jsonb) returns jsonb language plpgsql as $$
declare
  refused jsonb;
  completed integer[];
  failed integer[];
  backs integer[];
  cancelled text[];
  undone text[];
  woke boolean;
begin
  -- A settlement names its run's parent, so that all the locks can be taken at once.
  if settlements @? '$[*].parent' then
    perform lock_runs(texts(jsonb_path_query_array(settlements, '$[*].id') || jsonb_path_query_array(settlements, '$[*].parent')));
  end if;
  with given as (
    select (item->>'id') collate "C" as id, (item->'token')::bigint as token, place::integer - 1 as place,
      case when item ? 'undone' then 'undone' else item->>'to' end as fate
    from jsonb_array_elements(settlements) with ordinality listed(item, place) order by id
  ), fenced as (
    select given.*, coalesce((
      select standing_of(run.worker = worker_id and run.token = given.token, run.ending, run.undoing)
      from open_runs run where run.id = given.id for no key update
    ), 'lost') as standing
    from given offset 0
  )
  select
    coalesce(jsonb_agg(jsonb_build_array(place, coalesce(nullif(standing, 'lost'), loss_of(id)))) filter (where standing <> 'stands'), '[]'),
    array_agg(place) filter (where standing = 'stands' and fate = 'completed'),
    array_agg(place) filter (where standing = 'stands' and fate = 'failed'),
    array_agg(place) filter (where standing = 'stands' and fate in ('retrying', 'released', 'suspended')),
    array_agg(id) filter (where standing = 'stands' and fate = 'undone'),
    array_agg(id) filter (where standing = 'cancelled')
  into refused, completed, failed, backs, undone, cancelled from fenced;

  woke := backs is not null;
  if backs is not null then perform put_back(items_at(settlements, backs)); end if;
  if completed is not null then woke := end_runs(items_at(settlements, completed)) or woke; end if;
  if failed is not null then woke := conclude(items_at(settlements, failed)) or woke; end if;
  if cancelled is not null then woke := conclude(endings_of(cancelled, 'cancelled')) or woke; end if;
  if undone is not null then woke := end_undone(undone) or woke; end if;
  return jsonb_build_object('refused', refused, 'woke', woke);
end $$;
