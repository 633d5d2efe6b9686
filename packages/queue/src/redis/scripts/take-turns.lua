-- Takes up to `count` jobs of one task for a batch, from the lines whose turn it is in `band`.

-- How many of `quota` jobs a line may start now.
local function room_in(line, key, rule, quota, leased, is_paused)
  if key == '' then return quota end
  if is_paused then
    redis.call('SADD', stalled_by(key), line)
    return 0
  end
  if rule.perKey then quota = math.min(quota, rule.perKey - leased) end
  if quota <= 0 or not rule.ratePerKey then return quota end
  local room, wait = allowance(line, rule.ratePerKey, quota)
  if room == 0 then redis.call('ZADD', resting_of(name_in(line)), now + wait, line) end
  return room
end

-- The job that was sent first, whatever its priority. `id` and `rank` are those of the line's head.
local function oldest_in(line, id, rank)
  local least = math.huge
  local head = { id, rank }
  while head[1] do
    local band = band_of(head[2])
    if head[2] - band * BAND < least then id, least = head[1], head[2] - band * BAND end
    head = redis.call('ZRANGE', jobs_in(line), (band + 1) * BAND, '+inf', 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')
  end
  return id
end

-- Looks at the front of each line: `picks` are the jobs that it could start, and `heads` are id, rank, id, rank...
local function survey(batch, name, rule, keys, quota, band)
  local names, fronts = {}, {}
  for i, key in ipairs(keys) do names[i] = line_of(name, key) end
  local leased = rule.perKey and lookup(busy, names) or {}
  local stopped = redis.call('EXISTS', paused) == 1 and call_with('SMISMEMBER', paused, keys) or {}
  for i, line in ipairs(names) do
    local key, running = keys[i], tonumber(leased[i] or 0)
    local room = room_in(line, key, rule, quota, running, stopped[i] == 1)
    local heads = room > 0 and redis.call('ZRANGE', jobs_in(line), 0, room, 'WITHSCORES') or {}
    local front = { line = line, keyed = key ~= '', running = running, heads = heads, picks = {}, gone = {}, taken = 0 }
    for j = 1, math.min(room, #heads / 2) do
      if band_of(heads[2 * j]) <= band then front.picks[j] = heads[2 * j - 1] end
    end
    front.ordered = front.keyed and rule.ordered
    if front.ordered and front.picks[1] and heads[3] then front.picks[1] = oldest_in(line, heads[1], heads[2]) end
    if #front.picks == 0 then batch.skipped = batch.skipped + 1 end
    if #heads > 0 then fronts[#fronts + 1] = front end
  end
  return fronts
end

-- Whether a job must wait elsewhere: for its retry, or in the pen for a worker that holds no other suspect.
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

-- Takes the jobs that have gone out of their lines, and offers the lines that could start more.
local function advance(fronts, rule)
  local offered, bands, emptied = {}, {}, {}
  for _, front in ipairs(fronts) do
    local line, next_rank = front.line, front.heads[2 * #front.gone + 2]
    call_with('ZREM', jobs_in(line), front.gone)
    if front.keyed and rule.ratePerKey then record_starts(line, rule.ratePerKey, front.taken) end
    if not next_rank then
      emptied[#emptied + 1] = line
    elseif not front.blocked and not (front.keyed and front.running + front.taken == rule.perKey) then
      offered[#offered + 1], bands[line] = line, band_of(next_rank)
    end
  end
  call_with('ZREM', lines, emptied)
  offer(offered, bands)
end

local function take_turns(batch, name, count, band)
  local rule = args.rules[name]
  local keys = redis.call('ZRANGE', turns_of(name), '-inf', (band + 1) * BAND - 1, 'BYSCORE', 'LIMIT', 0, count)
  redis.call('ZREMRANGEBYRANK', turns_of(name), 0, #keys - 1)
  local quota = math.floor(count / #keys)
  local fronts = survey(batch, name, rule, keys, quota, band)

  local ids, owners = {}, {}
  for round = 1, quota do
    for _, front in ipairs(fronts) do
      if front.picks[round] then ids[#ids + 1], owners[#ids + 1] = front.picks[round], front end
    end
  end
  local records, failed, crashed = call_with('HMGET', jobs, ids), lookup(attempts, ids), lookup(crashes, ids)
  local limited, taken, leased, fields = next(rule) ~= nil, 0, {}, {}
  for i, id in ipairs(ids) do
    if batch.bytes >= REPLY_BUDGET then break end
    local front = owners[i]
    if not records[i] or must_wait(batch, name, id, failed[i], crashed[i]) then
      batch.skipped, front.blocked = batch.skipped + 1, front.ordered and records[i]
    else
      take(batch, id, records[i], limited)
      taken, front.taken = taken + 1, front.taken + 1
      if rule.globalConcurrency or (rule.perKey and front.keyed) then
        leased[#leased + 1] = front.line
        push(fields, id, front.line)
      end
    end
    if not front.blocked then front.gone[#front.gone + 1] = id end
  end

  call_with('HSET', leases, fields)
  count_leases(leased, 1)
  if rule.rate then record_starts(name, rule.rate, taken) end
  advance(fronts, rule)
  return taken
end
