-- A claim draws on sources. Each workflow has four: its plain runs and its lines, for resumes and for the rest.
-- The best priority goes first, and the sources that have it get equal shares.

create or replace function take_plain(args jsonb, source claim_source, most integer) returns text[] language plpgsql as $$
declare
  ids text[] := array(
    select id from open_runs
    where name = source.name and not ranked and suspended = source.resumes and worker is null and not lined
      and due_at between source.floor and (select clock_timestamp()) and (expires_at <= now()) is not true
    order by due_at limit most for no key update skip locked
  );
begin
  perform hold(ids, args);
  return ids;
end $$;

-- The sources that have the best rank after `after`, in a random order.
create or replace function best_sources(names text[], after integer, floor timestamptz, ranked_floor timestamptz) returns claim_source[] language plpgsql as $$
begin
  return array(
    select row(best.*)::claim_source from (
      select listed.name, resumes, source.plain, source.rank, case when source.plain then floor else ranked_floor end
      from unnest(names) listed(name), (values (true), (false)) kind(resumes), short_lines(listed.name, resumes, ranked_floor) few, lateral (
        (select true as plain, 0 as rank from open_runs
          where after < 0 and name = listed.name and not ranked and suspended = resumes and worker is null and not lined
            and due_at between floor and (select clock_timestamp()) order by due_at limit 1)
        union all
        (select false, rank from open_runs
          where few is null and lined and name = listed.name and suspended = resumes and rank > after and due_at >= ranked_floor
          order by rank limit 1)
        union all
        (select false, rank from unnest(few) where rank > after order by rank limit 1)
      ) source
      order by source.rank fetch first 1 row with ties
    ) best order by random()
  );
end $$;

-- Claims up to args.want runs. Gives their ids, and { turns, tight, sequential, throttled, dueIn }.
create or replace function claim(args jsonb, names text[], out ids text[], out reply jsonb) language plpgsql as $$
declare
  goal integer := (args->'want')::integer;
  suspects boolean := (args->'takesSuspect')::boolean;
  turns jsonb := args->'turns';
  sweep_at timestamptz := turns->>'sweepAt';
  -- Before any look, so that each start is either seen or rings.
  look_again bigint := case when arm_bell('work') then least(100, 2 * coalesce((turns->'lookAgain')::bigint, 1)) end;
  floors record := find_floors(names, (turns->>'floor')::timestamptz, (turns->>'rankedFloor')::timestamptz, sweep_at);
  -- For each workflow, the serial that its claims are counted from until the next sweep.
  serials jsonb := case when floors.sweep_at = sweep_at then turns->'serials' else '{}' end;
  after integer := -1001;
  rivals claim_source[] := '{}';
  source claim_source;
  rule jsonb;
  most integer;
  allowed record;
  taken text[];
  turn text;
  since bigint;
  running jsonb;
  wait bigint;
  waited bigint;
  due_in bigint;
  tight boolean;
  sequential boolean := false;
begin
  ids := '{}';
  -- What was handed back keeps its old time, and so may be waiting for the next sweep.
  if floors.sweep_at = sweep_at then wait := greatest(1, ms_until(sweep_at)); end if;
  if floors.any_ranked then
    if line_up(names, floors.ranked_floor) then floors.next_at := now(); end if;
  elsif cardinality(floors.plain) > 1 then
    rivals := array(select due from unnest(floors.plain) due order by random());
  else
    rivals := coalesce(floors.plain, '{}');
  end if;
  while cardinality(ids) < goal loop
    if cardinality(rivals) = 0 then
      exit when floors.any_ranked is not true;
      rivals := best_sources(names, after, floors.floor, floors.ranked_floor);
      exit when cardinality(rivals) = 0;
      after := (rivals[1]).rank;
    end if;
    source := rivals[1];
    rule := args->'rules'->source.name;
    most := (goal - cardinality(ids) - 1) / cardinality(rivals) + 1;
    rivals := rivals[2:];

    if args->'limits' <> '{}' or rule ?| '{globalConcurrency,rate}' or rule <> '{}' and not source.plain then
      perform pg_advisory_xact_lock(lock_key('limits ' || (args->>'queue')));
      allowed := room_for(args, source.name, source.resumes);
      wait := least(wait, allowed.wait);
      continue when allowed.room <= 0;
      tight := true;
      goal := least(goal, (args->'free')::integer);
      most := least(most, allowed.room, goal - cardinality(ids));
      exit when most <= 0;
    end if;

    if source.plain then
      taken := take_plain(args, source, most);
    else
      if rule ? 'perKey' then
        select * into since, running from busy_keys(source.name, coalesce((serials->source.name)::bigint, 0));
        serials := serials || jsonb_build_object(source.name, since);
      end if;
      select * into suspects, turn, taken, waited
      from take_turns(args, source, running, most, suspects, coalesce(turns->>(source.resumes || source.name), ''));
      turns := turns || jsonb_build_object(source.resumes || source.name, turn);
      wait := least(wait, waited);
      sequential := true;
    end if;
    if tight and not source.resumes then
      perform record_starts('queue ' || (args->>'queue'), args->'limits'->'rate', cardinality(taken));
      perform record_starts('workflow ' || source.name, rule->'rate', cardinality(taken));
    end if;
    ids := ids || taken;
    if cardinality(taken) >= (case when source.plain then most else 1 end) then rivals := rivals || source; end if;
  end loop;

  -- Floors count only until a sweep, so they travel only while one is put off.
  turns := turns - '{floor,rankedFloor,sweepAt,serials,lookAgain}'::text[];
  if floors.sweep_at is not null then
    turns := turns || jsonb_build_object(
      'floor', floors.floor, 'rankedFloor', floors.ranked_floor, 'sweepAt', floors.sweep_at, 'serials', serials
    );
  end if;
  if look_again is not null and ids = '{}' then turns := turns || jsonb_build_object('lookAgain', look_again); end if;
  if floors.next_at is not null then due_in := greatest(1, ms_until(floors.next_at)); end if;
  reply := jsonb_strip_nulls(jsonb_build_object(
    'turns', turns, 'tight', tight, 'sequential', sequential, 'throttled', wait is not null,
    'dueIn', case when cardinality(ids) >= goal then 0 else least(wait, look_again, due_in) end
  ));
end $$;

-- What a run that has been claimed before needs to go on, once its waits have their answers.
create or replace function past_of(run_id text) returns json language plpgsql as $$
begin
  if exists (select from waits where run = run_id) then perform resolve_waits(run_id); end if;
  return json_build_object(
    'history', history_from(run_id, 0),
    'waits', (select coalesce(json_agg(wait), '[]') from (select distinct name, kind, attempt from waits where run = run_id) wait),
    'state', (select to_json(state) from (select version, value from states where id = run_id) state),
    'undoing', (select to_json(fate) from (select ending, value from undoings where id = run_id) fate)
  );
end $$;

-- The worker's one call: settles what has ended, then claims.
-- args: call, worker, queue, rules, limits, turns, settlements, want, free, takesSuspect
-- Gives what `settle` and `claim` do, then a row for each run that was claimed, with its past if it has any.
create or replace function exchange(args jsonb) returns setof json language plpgsql as $$
declare
  worker_id text := args->>'worker';
  reply jsonb := recall(args->'call');
  names text[];
  claimed record;
  ids text[] := '{}';
begin
  if reply is not null then
    ids := array(select id from open_runs where worker = worker_id and token = (args->'call'->'number')::bigint order by due_at);
  else
    reply := case when args->'settlements' = '[]' then '{"refused": []}' else settle(worker_id, args->'settlements') end;
    -- A worker that was taken for dead claims nothing until its next beat has registered it again.
    if args->'want' > '0' then
      select array(
        select name from jsonb_object_keys(args->'rules') name
        where not exists (select from pauses where (kind, value) in (('all', ''), ('name', name)))
      ) into names from workers where id = worker_id;
    end if;
    if names is not null then
      claimed := claim(args - 'settlements', names);
      ids := claimed.ids;
      reply := reply || claimed.reply;
    end if;
    if args->'settlements' <> '[]' or ids <> '{}' then reply := remember(args->'call', reply); end if;
  end if;
  return next reply;
  if ids = '{}' then return; end if;

  -- Rows are sent before the commit, so a client that stopped reading would keep every lock of this call.
  perform set_config('tcp_user_timeout', '5s', true);
  return query
    select json_build_array(
      run.id, run.name, run.key <> '', run.attempt, run.suspect, run.crashes, run.parent, epoch_ms(run.created_at),
      -- A run whose record is gone gets an input that no codec reads.
      coalesce(runs.envelope, ''), coalesce(runs.input, '?'),
      case when run.claims > 1 then past_of(run.id) end
    )
    from unnest(ids) with ordinality listed(id, place)
    join open_runs run on run.id = listed.id
    left join runs on runs.id = listed.id
    order by listed.place;
end $$;
