-- Gives { status, value } for each of args.ids. `value` is the result or error, and only if args.values is set.
create or replace function read_runs(args jsonb) returns setof json language sql stable as $$
  select json_build_object(
    'status', coalesce(outcome.status, case when run.id is not null then status_of(run) end),
    'value', case when (args->'values')::boolean then outcome.value end
  )
  from jsonb_array_elements_text(args->'ids') with ordinality asked(id, place)
  left join outcomes outcome on outcome.id = asked.id
  left join open_runs run on run.id = asked.id
  order by asked.place
$$;

-- Gives the number of runs with each status.
create or replace function count_runs(args jsonb) returns setof json language plpgsql as $$
begin
  set local enable_seqscan = on;
  return query select coalesce(json_object_agg(status, total), '{}') from (
    select status_of(run) as status, count(*) as total from open_runs run group by 1
    union all
    select status, count(*) from outcomes group by 1
  ) counted;
end $$;
