-- Adds runs, each { id, name, envelope, body, delay }, in order. Gives the ids that were free.
create or replace function add_runs(list jsonb, parent_id text) returns text[] language plpgsql as $$
declare
  started timestamptz := clock_timestamp();
  added text[];
begin
  with given as (
    -- By id, so that two calls with the same ids cannot each wait for the other. The first of a repeat wins.
    select distinct on (id collate "C") *
    from rows from (jsonb_to_recordset(list) as (id text, name text, envelope text, body text, delay numeric))
      with ordinality run(id, name, envelope, body, delay, place)
    order by id collate "C", place
  ), stored as (
    insert into runs (id, name, parent, created_at, envelope, input)
    select id, name, parent_id, started, envelope, body from given
    on conflict (id) do nothing
    returning id
  ), opened as (
    -- A microsecond apart, so that they are claimed in the order that they were given.
    insert into open_runs (id, name, parent, due_at)
    select id, name, parent_id, started + ms(delay) - (jsonb_array_length(list) - place) * interval '1 microsecond'
    from given
    where (select count(*) from stored) = jsonb_array_length(list) or id in (select id from stored)
    returning id
  )
  select coalesce(array_agg(id), '{}') into added from opened;
  return added;
end $$;

-- args: call, runs. Gives [place, name] for each run whose id was taken, with the name of the run that has it.
create or replace function start_runs(args jsonb) returns setof json language plpgsql as $$
declare
  taken jsonb := recall(args->'call');
  added text[];
begin
  if taken is null then
    added := add_runs(args->'runs', null);
    taken := '[]';
    if cardinality(added) < jsonb_array_length(args->'runs') then
      select jsonb_agg(jsonb_build_array(given.place - 1, runs.name)) into taken
      from (
        select run->>'id' as id, place, row_number() over (partition by run->>'id' order by place) as nth
        from jsonb_array_elements(args->'runs') with ordinality listed(run, place)
      ) given
      join runs on runs.id = given.id
      where given.nth > 1 or given.id <> all(added);
    end if;
    perform remember(args->'call', coalesce(taken, '[]'));
  end if;
  return next coalesce(taken, '[]');
end $$;
