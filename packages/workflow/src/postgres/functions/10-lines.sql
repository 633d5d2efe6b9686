-- Lines: the runs of one workflow, priority and key that are due, as they were sent. Keys take turns.

create or replace function hold(ids text[], args jsonb) returns void language plpgsql as $$
begin
  update open_runs set
    worker = args->>'worker', token = (args->'call'->'number')::bigint, claims = claims + 1, undoing = ending is not null,
    serial = case when key <> '' then (select nextval('serials')) end, lined = false, suspended = false, retrying = false, wake_at = null,
    -- If this claim is lost, a resume or a retry must not wait behind all that was started in the meantime.
    due_at = least(due_at, created_at),
    identity = case when not starts_with(identity, 'debounce') then identity end
  where id = any(ids);
end $$;

-- Puts the ranked runs that have come due in their lines. Says whether it left any: too many, or locked by another call.
create or replace function line_up(names text[], floor timestamptz) returns boolean language plpgsql as $$
begin
  update open_runs set lined = true where id = any(array(
    select due.id from unnest(names) listed(name), (values (true), (false)) kind(resumes), lateral (
      select id from open_runs
      where name = listed.name and ranked and suspended = resumes and worker is null and not lined
        and due_at between floor and (select clock_timestamp())
      order by due_at limit 1000 for no key update skip locked
    ) due
  ));
  return exists (
    select from unnest(names) listed(name), (values (true), (false)) kind(resumes), lateral (
      select from open_runs
      where name = listed.name and ranked and suspended = resumes and worker is null and not lined
        and due_at between floor and (select clock_timestamp())
      order by due_at limit 1
    ) due
  );
end $$;

-- Goes round the keys of a source from `turn`, and gives up to `most` that have room, each with that room and when
-- its first run was sent. `running` is from `busy_keys`. `wait` is how long until a key that was passed over may have some.
create or replace function open_keys(
  source claim_source, rule jsonb, running jsonb, most integer, suspects boolean, inout turn text,
  out keys text[], out rooms integer[], out heads timestamptz[], out wait bigint
) language plpgsql as $$
declare
  start text collate "C" := turn;
  wrapped boolean := start = '';
  any_paused boolean := exists (select from pauses where kind = 'key');
  few open_runs[] := short_lines(source.name, source.resumes, source.floor);
  head record;
  room integer;
  allowed record;
begin
  for looked in 1..2000 loop
    if few is null then
      select key, created_at into head from open_runs
      where lined and name = source.name and suspended = source.resumes and rank = source.rank and key >= turn collate "C"
        and due_at >= source.floor and suspect <= suspects and (expires_at <= now()) is not true
      order by key, created_at limit 1;
    else
      select key, created_at into head from unnest(few)
      where rank = source.rank and key >= turn collate "C" and suspect <= suspects and (expires_at <= now()) is not true
      order by key, created_at limit 1;
    end if;
    if not found or wrapped and start <> '' and head.key >= start then
      if wrapped then return; end if;
      select true, '' into wrapped, turn;
      continue;
    end if;
    -- No key can hold a NUL, so this is the least that sorts after it.
    turn := head.key || chr(1);
    room := most;
    if head.key <> '' then
      if any_paused then
        continue when exists (select from pauses where kind = 'key' and value = head.key);
      end if;
      room := least(room, (rule->'perKey')::integer - coalesce((running->head.key)::integer, 0));
      continue when room <= 0;
      -- From no floor, since an earlier run may have been committed late.
      if rule ? 'ordered' then
        continue when exists (
          select from open_runs
          where name = source.name and key = head.key and key <> '' and (lined or retrying) and created_at < head.created_at
        );
      end if;
      if rule ? 'ratePerKey' and not source.resumes then
        allowed := allowance(hash_of(source.name, head.key), rule->'ratePerKey');
        room := least(room, allowed.room);
        wait := least(wait, allowed.wait);
        continue when room <= 0;
      end if;
    end if;
    keys := keys || head.key;
    rooms := rooms || room;
    heads := heads || head.created_at;
    if cardinality(keys) = most then return; end if;
  end loop;
  -- There are more keys than one call may look at.
  wait := least(wait, 50);
end $$;

-- Takes up to `most` runs from the lines of a source. `suspects` says whether one may be a suspect.
create or replace function take_turns(
  args jsonb, source claim_source, running jsonb, most integer, inout suspects boolean, inout turn text, out ids text[], out wait bigint
) language plpgsql as $$
declare
  rule jsonb := args->'rules'->source.name;
  opened record := open_keys(source, rule, running, most, suspects, turn);
  suspected text[];
begin
  turn := opened.turn;
  wait := opened.wait;
  select coalesce(array_agg(id order by round, place), '{}'), array_agg(id) filter (where suspect) into ids, suspected from (
    select run.id, run.suspect, line.place, row_number() over (partition by line.place order by run.created_at) as round
    from unnest(opened.keys, opened.rooms, opened.heads) with ordinality line(key, room, head, place), lateral (
      select id, suspect, created_at from open_runs
      where lined and name = source.name and suspended = source.resumes and rank = source.rank and key = line.key collate "C"
        and created_at between line.head and case when rule ? 'ordered' and line.key <> '' then line.head else 'infinity' end
        and suspect <= suspects and (expires_at <= now()) is not true
      order by created_at limit least(line.room, most / cardinality(opened.keys)) for no key update skip locked
    ) run
  ) picked;
  if suspected is not null then
    ids := array(select id from unnest(ids) with ordinality picked(id, place) where id <> all(suspected[2:]) order by place);
    suspects := false;
  end if;
  perform hold(ids, args);
  if rule ? 'ratePerKey' and not source.resumes then
    perform record_starts(hash_of(source.name, key), rule->'ratePerKey', count(*))
    from open_runs where id = any(ids) and key <> '' group by key;
  end if;
end $$;
