-- The three places that a claim takes messages from: `due`, the lines, and the stream.

local MOST_SKIPPED = 1000
local worker, rule = args.worker, args.rule
local keyed = rule.perKey or rule.ratePerKey
local meter = rule.ratePerKey and open_meter('keys', rule.ratePerKey)

-- `again` has the places of those that had been set aside, and `leased` the key of each that needs a lease.
local batch = { ids = {}, entries = {}, again = {}, leased = {}, bytes = 0, skipped = 0 }
local rooms, taken = {}, {} -- by key: how many it may start in this call, and how many it has
local spare = 0             -- how many more may be taken behind another of their ordered key

local function is_spent() return batch.skipped >= MOST_SKIPPED or batch.bytes >= REPLY_BUDGET end
local function is_suspect(id) return count_in(redis.call('HGET', crashes, id)) >= args.suspectAfter end

local function take(entry, key, again)
  local place = #batch.ids + 1
  batch.ids[place], batch.entries[place], batch.bytes = entry[1], entry, batch.bytes + size_of(entry[2])
  batch.leased[place] = keyed and key or nil
  if again then
    batch.again[#batch.again + 1] = place - 1
    redis.call('HSET', held_by(worker), entry[1], args.call.number)
  end
end

local function measure_rooms(keys)
  local running = rule.perKey and lookup(busy, keys) or {}
  if meter then meter.read(keys) end
  for i, key in ipairs(keys) do
    if not rooms[key] then
      local room = (rule.perKey or args.want) - (running[i] or 0)
      if rule.ordered and room > 0 and spare > 0 then room = args.want end
      if meter and room > 0 then room = meter.allowance(key, room) end
      rooms[key], taken[key] = room, 0
    end
  end
end

-- Whether a key may start one more. Once it may not, it stays so for this call, which keeps its order.
local function admit(key)
  local follows = rule.ordered and taken[key] > 0
  if taken[key] >= rooms[key] or (follows and spare == 0) then
    rooms[key] = 0
    return false
  end
  taken[key], spare = taken[key] + 1, follows and spare - 1 or spare
  return true
end

local function take_due(goal)
  batch.suspect = args.takesSuspect and redis.call('LPOP', suspects) or nil
  if batch.suspect then take(copy_of(batch.suspect), nil, true) end
  for _, member in ipairs(due_members(due, goal - #batch.ids)) do
    if is_spent() then return end
    local entry = copy_of(unpadded(member))
    local key = key_in(entry[2])
    redis.call('ZREM', due, member)
    if key and (keyed or redis.call('ZSCORE', line_of(key), member)) then
      join_lines({ entry[1] }, { key })
    elseif is_suspect(entry[1]) then
      redis.call('RPUSH', suspects, entry[1])
      batch.more = true
    else
      take(entry, nil, true)
    end
  end
end

-- Picks from the front of a line. Gives the ids, and whether the line should keep a turn.
local function pick(key, quota, any_copies)
  local members, picks = rooms[key] > taken[key] and redis.call('ZRANGE', line_of(key), '0', quota) or {}, {}
  local goes_on = not rule.perKey or #members > 0
  for i = 1, math.min(quota, #members) do
    local id = unpadded(members[i])
    local is_copy = any_copies and redis.call('HEXISTS', copies, id) == 1
    local suspect = is_copy and is_suspect(id)
    if is_copy and redis.call('ZSCORE', due, members[i]) then goes_on = false end
    if not goes_on or (suspect and (batch.suspect or not args.takesSuspect)) or not admit(key) then break end
    if suspect then batch.suspect = id end
    picks[i] = { id = id, key = key, is_copy = is_copy }
  end
  if #picks > 0 then redis.call('ZREM', line_of(key), unpack(members, 1, #picks)) end
  if #members > 0 and #picks == #members then redis.call('SREM', lined, key) end
  if #members == 0 and meter then
    local _, wait = meter.allowance(key, 1)
    if wait then redis.call('ZADD', resting, now + wait, key) end
    goes_on = not wait and taken[key] > 0
  end
  return picks, goes_on
end

-- One round of the keys whose turn it is. Those that may go on are added to `later`. Says whether there were any.
local function take_turns(goal, later)
  local keys = redis.call('ZRANGE', turns, 0, goal - #batch.ids - 1)
  if #keys == 0 then return false end
  redis.call('ZREMRANGEBYRANK', turns, 0, #keys - 1)
  measure_rooms(keys)
  local quota, any_copies = math.floor((goal - #batch.ids) / #keys), redis.call('EXISTS', ages) == 1
  local picks, waiting = {}, { args.group, worker, 0 }
  for _, key in ipairs(keys) do
    local own, goes_on = pick(key, quota, any_copies)
    for _, one in ipairs(own) do
      picks[#picks + 1] = one
      if not one.is_copy then waiting[#waiting + 1] = one.id end
    end
    if goes_on then later[#later + 1] = key end
    if #own == 0 then batch.skipped = batch.skipped + 1 end
  end

  local found = {}
  for _, entry in ipairs(#waiting > 3 and call_with('XCLAIM', args.stream, waiting) or {}) do found[entry[1]] = entry end
  for _, one in ipairs(picks) do
    local entry = one.is_copy and copy_of(one.id) or found[one.id]
    if entry then take(entry, one.key, one.is_copy) else count_lost(1) end
    batch.more = batch.more or not entry
  end
  return true
end

-- After the cursor has been moved back, an entry can come that the group has not finished with.
local function is_in_hand(id)
  local has_copy = redis.call('HEXISTS', copies, id) == 1
  if has_copy and redis.call('ZREM', dead, id) == 1 then
    redis.call('HDEL', errors, id)
    drop_copy(id)
    return false
  end
  if has_copy then redis.call('XACK', args.stream, args.group, id) end
  return has_copy
end

-- Says whether the stream had as many as were asked for.
local function take_new(goal, may_repeat)
  local count = goal - #batch.ids
  local read = redis.call('XREADGROUP', 'GROUP', args.group, worker, 'COUNT', count, 'STREAMS', args.stream, '>')
  local entries, keys, distinct, seen = read and read[1][2] or {}, {}, {}, {}
  batch.advanced = batch.advanced or #entries > 0
  for i, entry in ipairs(keyed and entries or {}) do
    local key = key_in(entry[2])
    if key and not seen[key] then distinct[#distinct + 1], seen[key] = key, true end
    keys[i] = key
  end
  measure_rooms(distinct)
  for i, has_line in ipairs(members_of(lined, distinct)) do
    if has_line == 1 then rooms[distinct[i]] = 0 end
  end

  local waiting, their_keys = {}, {}
  for i, entry in ipairs(entries) do
    local id, key = entry[1], keys[i]
    if may_repeat and is_in_hand(id) then
      batch.skipped = batch.skipped + 1
    elseif not key or admit(key) then
      take(entry, key, false)
    else
      waiting[#waiting + 1], their_keys[#waiting + 1] = id, key
      batch.skipped, batch.bytes = batch.skipped + 1, batch.bytes + size_of(entry[2])
    end
  end
  if #waiting > 0 then
    join_lines(waiting, their_keys)
    waiting[#waiting + 1] = 'JUSTID'
    redis.call('XCLAIM', args.stream, args.group, WAITING, 0, unpack(waiting))
    batch.more = batch.more or rule.ratePerKey ~= nil
  end
  return #entries == count
end
