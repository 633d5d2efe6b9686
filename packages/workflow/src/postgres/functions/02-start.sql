-- Stores those of the runs whose id is free, and gives their ids.
create or replace function insert_runs(list new_run[]) returns text[] language plpgsql as $$
declare
  added text[];
begin
  with given as (
    -- By id, so that two calls with the same ids cannot each wait for the other. The first of a repeat wins.
    select distinct on (id collate "C") *, key is not null or priority is not null as ranked,
      greatest(created_at + ms(coalesce(delay, 0)), from_epoch_ms("runAt")) as due_at
    from unnest(list) order by id collate "C", place
  ), stored as (
    insert into runs (id, name, parent, key, priority, created_at, tags, envelope, input)
    select id, name, parent, coalesce(key, ''), coalesce(priority, 0), created_at, tags, envelope, body from given
    on conflict (id) do nothing
    returning id
  ), opened as (
    insert into open_runs (id, name, key, rank, created_at, due_at, ranked, lined, expires_at, identity, parent, brood, patience)
    select id, name, coalesce(key, ''), coalesce(-priority, 0), created_at, due_at, ranked, ranked and due_at = created_at,
      created_at + ms("expiresIn"), nullif(dedupe, 'throttle') || ':' || identity,
      case when brood is not null then parent end, brood, patience
    from given
    where (select count(*) from stored) = cardinality(list) or id in (select id from stored)
    returning id
  )
  select coalesce(array_agg(id), '{}') into added from opened;
  return added;
end $$;

-- Gives the id of the run that stands for this one by its identity, if there is any.
create or replace function dedupe(sent new_run) returns text language plpgsql as $$
declare
  other open_runs;
  age bigint;
begin
  perform pg_advisory_xact_lock(lock_key('identity ' || sent.identity));
  if sent.dedupe = 'throttle' then
    select run into other.id from throttles where identity = sent.identity and until > clock_timestamp();
    if found then return other.id; end if;
    insert into throttles values (sent.identity, sent.id, clock_timestamp() + ms(sent.period))
    on conflict (identity) do update set run = excluded.run, until = excluded.until;
    return null;
  end if;

  select * into other from open_runs where identity = sent.dedupe || ':' || sent.identity;
  if not found or sent.dedupe = 'unique' and status_of(other) <> 'expired' then return other.id; end if;
  select * into other from open_runs where id = other.id and identity = other.identity for no key update;
  if sent.dedupe = 'debounce' and other.claims = 0 and other.due_at > clock_timestamp() then
    delete from open_runs where id = other.id;
    delete from runs where id = other.id;
    -- It keeps its id, its time and whoever waits for it.
    age := epoch_ms(sent.created_at) - epoch_ms(other.created_at) + 1;
    select other.id, other.created_at, other.parent, other.brood, other.patience, sent.delay + age, sent."expiresIn" + age
    into sent.id, sent.created_at, sent.parent, sent.brood, sent.patience, sent.delay, sent."expiresIn";
    perform insert_runs(array[sent]);
    return other.id;
  end if;
  update open_runs set identity = null where id = other.id;
  return null;
end $$;

-- Adds runs in order. Gives [place, id, name] for each duplicate: its place from 0, and the run that it duplicates.
create or replace function add_runs(list jsonb) returns jsonb language plpgsql as $$
declare
  total integer := jsonb_array_length(list);
  -- A microsecond apart, so that they are claimed in the order that they were given.
  first timestamptz := clock_timestamp() - total * interval '1 microsecond';
  given new_run[] := array(
    select row(
      id, name, envelope, body, tags, delay, "runAt", "expiresIn", priority, key, dedupe, identity, period, parent, brood, patience,
      ordinality - 1, first + ordinality * interval '1 microsecond'
    )::new_run
    from jsonb_populate_recordset(null::new_run, list) with ordinality
  );
  added text[];
  run new_run;
  original text;
  duplicates jsonb[] := '{}';
begin
  if not list @? '$[*].dedupe' then
    added := insert_runs(given);
    if cardinality(added) = total then return '[]'; end if;
    return (
      select jsonb_agg(jsonb_build_array(place, id, coalesce((select name from runs where runs.id = asked.id), name)))
      from (select id, name, place, row_number() over (partition by id order by place) as nth from unnest(given)) asked
      where nth > 1 or id <> all(added)
    );
  end if;

  -- By identity, so that two calls take their locks in the same order.
  for run in select * from unnest(given) order by identity, place loop
    original := case when run.dedupe is not null and not exists (select from runs where id = run.id) then dedupe(run) end;
    if original is null and insert_runs(array[run]) = '{}' then original := run.id; end if;
    continue when original is null;
    duplicates := duplicates || jsonb_build_array(run.place, original, coalesce((select name from runs where id = original), run.name));
  end loop;
  return to_jsonb(duplicates);
end $$;

-- args: call, runs. Gives { duplicates, rang }, where `duplicates` is from `add_runs`.
create or replace function start_runs(args jsonb) returns jsonb language plpgsql as $$
declare
  duplicates jsonb := coalesce(recall(args->'call'), remember(args->'call', add_runs(args->'runs')));
  rang boolean;
begin
  if args ? 'call' then rang := ring_bell('work'); else perform ring_at_commit('work'); end if;
  return jsonb_build_object('duplicates', duplicates, 'rang', rang);
end $$;

-- Starts a run from plain SQL or a trigger, in the caller's transaction, and gives its id.
create or replace function start_workflow(
  workflow text, input json default null, id text default null, key text default null, priority integer default 0,
  delay interval default '0', headers json default null, metadata json default null
) returns text language plpgsql as $$
declare
  run_id text := coalesce(id, gen_random_uuid()::text);
  owner text;
begin
  if (octet_length(workflow) between 1 and 512 and octet_length(run_id) between 1 and 512) is not true
    or octet_length(key) not between 1 and 512 then
    raise 'a workflow''s name, an id and a key must each have 1 to 512 bytes';
  elsif (priority between -1000 and 1000 and delay >= '0') is not true then
    raise 'priority must be from -1000 to 1000, and delay must not be negative';
  elsif octet_length(input::text) > 8388608 or octet_length(concat(headers, metadata)) > 65536 then
    raise 'the input must be at most 8 MiB, and the headers and metadata at most 64 KiB';
  elsif json_typeof(headers) <> 'object' then
    raise 'headers must be a JSON object';
  end if;
  owner := add_runs(jsonb_build_array(jsonb_build_object(
    'id', run_id, 'name', workflow, 'key', key, 'priority', nullif(priority, 0), 'delay', ceil(extract(epoch from delay) * 1000),
    'body', coalesce(input::text, ''),
    'envelope', '{"headers":' || coalesce(headers::text, '{}') || coalesce(',"metadata":' || metadata::text, '') || '}',
    'tags', case when json_typeof(metadata) = 'object' then (
      select jsonb_agg(hash_of(field.key, field.value::jsonb::text)) from json_each(metadata) field
    ) end
  )))->0->>2;
  if owner <> workflow then raise 'the id "%" is taken by "%"', run_id, owner; end if;
  perform ring_at_commit('work');
  return run_id;
end $$;
