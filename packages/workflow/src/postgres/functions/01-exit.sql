-- Makes these runs look at their waits: at once if they are suspended, else before they next suspend.
create or replace function wake(ids text[]) returns boolean language plpgsql as $$
begin
  perform lock_runs(ids);
  update open_runs
  set woken = true, due_at = case when suspended then least(due_at, now()) else due_at end
  where id = any(ids);
  return found;
end $$;

-- The one exit. `endings` lists { id, to, value, attempt, culprit }, for runs that the caller has locked.
-- Gives whether it woke a parent.
create or replace function end_runs(endings jsonb) returns boolean language plpgsql as $$
declare
  parents text[];
  begun text[];
begin
  with closed as (
    delete from open_runs run
    using jsonb_to_recordset(endings) ending(id text, "to" text, value text, attempt integer, culprit text)
    where run.id = ending.id
    returning run.id, run.parent, run.claims, ending."to", ending.value, ending.culprit,
      coalesce(ending.attempt, run.attempt) as attempt
  ), stored as (
    insert into outcomes (id, status, ended_at, attempt, shelved, culprit, value)
    select id, "to", clock_timestamp(), attempt, case when "to" = 'failed' then nextval('shelf') end, culprit,
      coalesce(value, '')
    from closed
  )
  select array_agg(parent) filter (where parent is not null), array_agg(id) filter (where claims > 0)
  into parents, begun from closed;

  delete from waits where run = any(begun);
  return parents is not null and wake(parents);
end $$;
