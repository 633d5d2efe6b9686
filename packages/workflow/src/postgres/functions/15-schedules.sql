-- Adds or replaces args.schedule, or removes the one called args.name. Says whether it did.
create or replace function put_schedule(args jsonb) returns setof json language plpgsql as $$
declare
  reply jsonb := recall(args->'call');
begin
  if reply is null then
    if args ? 'schedule' then
      insert into schedules select name, timing, template, "nextAt", "nextAt"
      from jsonb_to_record(args->'schedule') schedule(name text, timing text, template text, "nextAt" bigint)
      on conflict (name) do update set
        template = excluded.template,
        timing = excluded.timing,
        next_at = case when schedules.timing = excluded.timing then schedules.next_at else excluded.next_at end,
        visible_at = case when schedules.timing = excluded.timing then schedules.visible_at else excluded.next_at end;
    else
      delete from schedules where name = args->>'name';
    end if;
    reply := remember(args->'call', to_jsonb(found));
  end if;
  return next reply;
end $$;

create or replace function list_schedules(args jsonb) returns setof json language sql stable as $$
  select json_build_object('name', name, 'timing', timing, 'template', template, 'nextAt', next_at) from schedules order by name
$$;

-- Gives up to args.most schedules that are due, and hides them for args.ms.
create or replace function lease_ticks(args jsonb) returns setof json language plpgsql as $$
declare
  moment bigint := epoch_ms(clock_timestamp());
  due json;
begin
  with leased as (
    update schedules set visible_at = moment + (args->'ms')::bigint
    where name = any(array(
      select name from schedules where visible_at <= moment order by visible_at limit (args->'most')::integer for update skip locked
    ))
    returning name, timing, template, next_at as "nextAt"
  )
  select coalesce(json_agg(leased), '[]') into due from leased;
  return next json_strip_nulls(json_build_object(
    'now', moment, 'due', due,
    'dueIn', (select visible_at - moment from schedules where visible_at > moment order by visible_at limit 1)
  ));
end $$;

-- Starts args.run and moves its schedule on, unless that tick has fired. args: name, at, nextAt, run
create or replace function fire_tick(args jsonb) returns setof json language plpgsql as $$
declare
  fires boolean;
begin
  if args ? 'nextAt' then
    update schedules set next_at = (args->'nextAt')::bigint, visible_at = (args->'nextAt')::bigint
    where name = args->>'name' and next_at = (args->'at')::bigint;
  else
    delete from schedules where name = args->>'name' and next_at = (args->'at')::bigint;
  end if;
  fires := found;
  if fires then perform add_runs(jsonb_build_array(args->'run')); end if;
  return next to_json(fires);
end $$;
