-- Takes up to `count` jobs of one task for a batch, from the lines whose turn it is in `band`.

-- How many of `quota` jobs a keyed line may start now.
local function room_in(batch, line, key, rule, quota, running, meter)
  if rule.ordered and running == 0 then
    if quota > 1 + batch.spare then quota = 1 + batch.spare end
    batch.spare = batch.spare - (quota - 1)
  elseif rule.perKey and quota > rule.perKey - running then
    quota = rule.perKey - running
  end
  if quota <= 0 or not meter then return quota end
  local room, wait = meter.allowance(key, quota)
  if wait then redis.call('ZADD', resting_of(name_in(line)), now + wait, line) end
  return room
end

-- The job that was sent first, whatever its priority.
local function oldest_in(line)
  local least, id = math.huge, nil
  local head = redis.call('ZRANGE', jobs_in(line), 0, 0, 'WITHSCORES')
  while head[1] do
    local band = band_of(head[2])
    if head[2] - band * BAND < least then id, least = head[1], head[2] - band * BAND end
    head = redis.call('ZRANGE', jobs_in(line), (band + 1) * BAND, '+inf', 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')
  end
  return id
end

-- Looks at the front of each line. `picks` are the jobs that it could start, and `left` says how many it has, up to
-- one more than that. It is nil if the line could start none.
local function survey(batch, name, rule, keys, quota, band, meter)
  local names, fronts, prefix = {}, {}, line_of(name)
  for i, key in ipairs(keys) do names[i] = prefix .. key end
  local leases = (rule.perKey or rule.globalConcurrency) and call_with('HMGET', busy, names) or {}
  local stopped, has_bands = members_of(paused, keys), members_of(banded, names)
  if meter then meter.read(keys) end
  for i, line in ipairs(names) do
    local key, running, room, picks, left = keys[i], leases[i] and math.abs(leases[i]) or 0, quota, nil, nil
    if stopped[i] == 1 then
      redis.call('SADD', stalled_by(key), line)
      room = 0
    elseif key ~= '' then
      room = room_in(batch, line, key, rule, quota, running, meter)
    end
    if room > 0 then
      picks = redis.call('ZRANGE', jobs_in(line), '0', room == 1 and '1' or room)
      left, picks[room + 1] = #picks, nil
      if left > 0 and has_bands[i] == 1 then
        picks = redis.call('ZRANGE', jobs_in(line), '-inf', (band + 1) * BAND - 1, 'BYSCORE', 'LIMIT', 0, room)
        if rule.ordered and key ~= '' and picks[1] then picks = { oldest_in(line) } end
      end
    end
    if not (picks and picks[1]) then batch.skipped = batch.skipped + 1 end
    fronts[i] = { line = line, running = running, picks = picks or {}, left = left, passed = 0, taken = 0, blocked = room <= 0, banded = has_bands[i] == 1 }
  end
  return fronts
end

-- Whether a job that has been tried before must wait elsewhere: for its retry, or in the pen for a worker that holds
-- no other suspect.
local function must_wait(batch, name, id, failures, crash_count)
  if failures and redis.call('ZSCORE', scheduled, id) then return true end
  if not is_suspect(crash_count) then return false end
  if args.takesSuspect and not batch.suspect then
    leave_line(pen_of(name), id)
    batch.suspect = id
    return false
  end
  redis.call('ZADD', lines, 0, pen_of(name))
  redis.call('SADD', lined, name)
  if redis.call('ZADD', jobs_in(pen_of(name)), (read_trait(redis.call('HGET', traits, id))), id) == 1 then
    expect_in(batch, 0)
    wake_workers()
  end
  return true
end

-- Takes the picks that were passed out of their lines, counts what started, and offers the lines that could start more.
local function advance(name, rule, keys, fronts, meter)
  local offered, bands, emptied, counts, leases = {}, {}, {}, {}, 0
  for i, front in ipairs(fronts) do
    local key, line, taken = keys[i], front.line, front.taken
    local limit = key ~= '' and rule.perKey
    if front.passed > 0 then redis.call('ZREM', jobs_in(line), unpack(front.picks, 1, front.passed)) end
    if meter and key ~= '' then meter.record(key, taken) end
    local running, waits = front.running + taken, false
    if front.passed == front.left then
      emptied[#emptied + 1] = line
    elseif front.blocked or limit and running >= limit then
      waits = true
    else
      offered[#offered + 1], bands[#offered + 1] = key, front.banded and head_band(line) or 0
    end
    if running > 0 and (limit or rule.globalConcurrency) then
      push(counts, line, integer(waits and -running or running))
      leases = leases + taken
    end
  end
  set_fields(busy, counts)
  if leases > 0 then redis.call('HINCRBY', busy, name, integer(leases)) end
  if meter then meter.save() end
  forget_lines(emptied)
  offer(name, offered, bands)
end

local function take_turns(batch, name, count, band)
  local rule = args.rules[name]
  local keys = redis.call('ZRANGE', turns_of(name), '-inf', integer((band + 1) * BAND - 1), 'BYSCORE', 'LIMIT', '0', count)
  redis.call('ZREMRANGEBYRANK', turns_of(name), '0', #keys - 1)
  local quota, meter = math.floor(count / #keys), rule.ratePerKey and open_meter(line_of(name), rule.ratePerKey)
  local fronts = survey(batch, name, rule, keys, quota, band, meter)

  local ids, owners, total = {}, {}, 0
  for round = 1, quota do
    for i = 1, #fronts do
      local id = fronts[i].picks[round]
      if id then total = total + 1; ids[total], owners[total] = id, i end
    end
  end
  local records, failed, crashed = call_with('HMGET', jobs, ids), lookup(attempts, ids), lookup(crashes, ids)
  local before = #batch.ids
  for i, id in ipairs(ids) do
    if batch.bytes >= REPLY_BUDGET then break end
    local front, keyed, record, tried = fronts[owners[i]], keys[owners[i]] ~= '', records[i], failed[i] or crashed[i]
    local ordered = rule.ordered and keyed
    if front.blocked or ordered and tried and front.taken > 0 then
      -- A job that has been tried before is not claimed behind another.
      front.blocked = true
    elseif record and name_in(record) ~= name then
      redis.call('ZREM', scheduled, id)
      fail_as_corrupt(batch, id)
    elseif not record or tried and must_wait(batch, name, id, failed[i], crashed[i]) then
      batch.skipped, front.blocked = batch.skipped + 1, ordered and record
    else
      take(batch, id, record, (rule.globalConcurrency or rule.perKey and keyed) and front.line)
      front.taken = front.taken + 1
    end
    if not front.blocked then front.passed = front.passed + 1 end
  end

  if rule.rate then record_starts(name, rule.rate, #batch.ids - before) end
  advance(name, rule, keys, fronts, meter)
end
