-- Limits that hold across workers. Whoever reads or spends them holds their queue's lock.

-- How many more may start under `rate`, { limit, per }. If that is none, also the milliseconds until one may.
create or replace function allowance(rate_scope text, rate jsonb, out room integer, out wait bigint) language plpgsql as $$
declare
  opens timestamptz := clock_timestamp() - ms((rate->'per')::numeric);
  oldest starts;
begin
  room := (rate->'limit')::integer;
  select * into oldest from starts where scope = rate_scope and started_at > opens order by started_at, total limit 1;
  if not found then return; end if;
  room := room - oldest.count - (select total - oldest.total from starts where scope = rate_scope order by started_at desc, total desc limit 1);
  if room <= 0 then wait := greatest(1, ms_until(oldest.started_at + ms((rate->'per')::numeric))); end if;
end $$;

create or replace function record_starts(rate_scope text, rate jsonb, number bigint) returns void language plpgsql strict as $$
begin
  insert into starts
  select rate_scope, clock_timestamp(), number + coalesce(
    (select total from starts where scope = rate_scope order by started_at desc, total desc limit 1), 0
  ), number, clock_timestamp() + ms((rate->'per')::numeric)
  where number > 0;
end $$;

-- How many more runs of a workflow its own limits and its queue's let a worker take. A rate does not hold up resumes.
create or replace function room_for(args jsonb, workflow text, resumes boolean, out room integer, out wait bigint) language plpgsql as $$
declare
  rule jsonb := args->'rules'->workflow;
  limits jsonb := args->'limits';
begin
  room := (args->'want')::integer;
  if limits ? 'globalConcurrency' then
    room := least(room, (limits->'globalConcurrency')::integer - (
      select count(*) from workers join open_runs on worker = workers.id where queue = args->>'queue'
    ));
  end if;
  if rule ? 'globalConcurrency' then
    room := least(room, (rule->'globalConcurrency')::integer - (
      select count(*) from open_runs where worker is not null and name = workflow
    ));
  end if;
  if resumes or room <= 0 then return; end if;
  select least(room_for.room, min(allowed.room)), max(allowed.wait) into room, wait
  from (values ('queue ' || (args->>'queue'), limits->'rate'), ('workflow ' || workflow, rule->'rate')) rated(scope, rate),
    allowance(scope, rate) allowed
  where rate is not null;
end $$;

-- How many runs of a workflow are held for each key, among the claims from the serial `since` on. Gives the serial
-- to count from next. The caller holds the queue's lock, so no claim that a limit binds can turn up below that.
create or replace function busy_keys(workflow text, inout since bigint, out running jsonb) language plpgsql as $$
begin
  select jsonb_object_agg(key, total), coalesce(min(first), (select last_value from serials)) into running, since from (
    select key, count(*) as total, min(serial) as first from open_runs
    where name = workflow and worker is not null and serial >= since group by key
  ) held;
end $$;
