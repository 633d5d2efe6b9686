-- While an old transaction keeps dead rows from being removed, a look from the start of an index passes over every
-- run that has ended since. So once that has become slow, a worker looks from a floor, which is where it last found
-- work, and sweeps from the start for a tenth of its time.

-- How many entries of an index have been passed, dead ones too. Only the difference between two readings tells anything.
create or replace function entries_passed(index regclass) returns bigint language sql as $$
  select pg_stat_get_xact_tuples_returned(index)
$$;

-- Moves a worker's floors up, for plain runs and for ranked ones. Gives the time of the next sweep if it must wait.
-- On the way it finds the plain sources that have a run due, whether any ranked run is due, and when the next one is.
create or replace function find_floors(
  names text[], inout floor timestamptz, inout ranked_floor timestamptz, inout sweep_at timestamptz,
  out plain claim_source[], out any_ranked boolean, out next_at timestamptz
) language plpgsql as $$
declare
  began timestamptz := clock_timestamp();
  sweeps boolean := (sweep_at > began) is not true;
  passed bigint := entries_passed('open_runs_lined');
  took interval;
begin
  if sweeps then floor := '-infinity'; ranked_floor := '-infinity'; end if;
  -- A start that is about to commit is a little in the past.
  select
    least(began - ms(250), min(first_at) filter (where not with_rank)),
    least(began - ms(250), min(first_at) filter (where with_rank), min(lined_at)),
    array_agg(row(name, resumes, true, 0, first_at)::claim_source) filter (where not with_rank and first_at <= began),
    bool_or(with_rank and first_at <= began or lined_at is not null),
    min(case when first_at <= began then (
      select due_at from open_runs
      where name = source.name and ranked = with_rank and suspended = resumes and worker is null and not lined and due_at > began
      order by due_at limit 1
    ) else first_at end)
  into floor, ranked_floor, plain, any_ranked, next_at
  from (
    select listed.name, with_rank, resumes, (
      select due_at from open_runs
      where name = listed.name and ranked = with_rank and suspended = resumes and worker is null and not lined
        and due_at >= case when with_rank then ranked_floor else floor end
      order by due_at limit 1
    ) as first_at, case when with_rank then (
      select due_at from open_runs
      where name = listed.name and suspended = resumes and worker is null and lined and due_at >= ranked_floor
      order by due_at limit 1
    ) end as lined_at
    from unnest(names) listed(name), (values (true, true), (true, false), (false, true), (false, false)) kind(with_rank, resumes)
    offset 0
  ) source;
  if not sweeps then return; end if;
  took := clock_timestamp() - began;
  -- Dead rows cost the lines many times what they cost this look, so those are counted.
  sweep_at := case when took > ms(20) or entries_passed('open_runs_lined') - passed > 2000 then began + 10 * took end;
  if sweep_at is null then ranked_floor := '-infinity'; end if;
end $$;

-- All the runs in a workflow's lines from a floor on, if there is a floor and they are few, and else null. To find
-- them by key would mean passing over every line that has emptied.
create or replace function short_lines(workflow text, resumes boolean, floor timestamptz) returns open_runs[] language plpgsql as $$
declare
  runs open_runs[];
begin
  if floor = '-infinity' then return null; end if;
  runs := array(
    select run from open_runs run
    where name = workflow and suspended = resumes and worker is null and lined and due_at >= floor order by due_at limit 200
  );
  return case when cardinality(runs) < 200 then runs end;
end $$;
