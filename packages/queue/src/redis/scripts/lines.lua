-- Lines: where a due job waits if it has a key, a priority, a limit or no handler. Plain jobs never come here.
--
-- There is one for each task and key, named `task NUL key`. It is sorted by rank: the priority picks a band of
-- scores, and within a band jobs stand as they were sent. A line that may be able to start a job is among its task's
-- turns, in the band of its head. A claim drops it from there if it is blocked, and what unblocks it offers it again.

local traits = base .. 'traits' -- hash: id -> rank, a space, line
local lines = base .. 'lines'   -- sorted set of the lines that hold any job, by name
local lined = base .. 'lined'   -- set of the tasks that a claim should look at
local banded = base .. 'banded' -- set of the lines that have had a job with a priority since they were last empty
local busy = base .. 'busy'     -- hash: line or task -> leases. A line's count is negative while its jobs wait for one to end
local BAND = 2 ^ 42

local function jobs_in(line) return base .. 'line:' .. line end
local function turns_of(name) return base .. 'turns:' .. name end
local function resting_of(name) return base .. 'resting:' .. name end -- sorted set: line by when its rate allows more
local function stalled_by(key) return base .. 'stalled:' .. key end   -- set of the lines that wait for a paused key
local function line_of(name, key) return name .. '\0' .. (key or '') end
local function split_line(line) return string.match(line, '^(%Z*)%z(.*)$') end
local function band_of(rank) return math.floor(rank / BAND) end

-- Where suspects wait for a worker that holds no other. No key can hold a NUL.
local function pen_of(name) return line_of(name, '\0') end

local function make_trait(line, priority, number)
  return string.format('%d ', number - (priority or 0) * BAND) .. line
end

-- A job whose trait is corrupt waits in a line that no worker handles, and so is reported.
local function read_trait(trait)
  local rank, line = string.match(trait or '', '^(%-?%d+) (%Z*%z.*)$')
  return rank or '0', line or line_of('(corrupt)')
end

local function head_band(line)
  return band_of(redis.call('ZRANGE', jobs_in(line), 0, 0, 'WITHSCORES')[2])
end

local function forget_lines(emptied)
  call_with('ZREM', lines, emptied)
  call_with('SREM', banded, emptied)
end

-- Puts a task's keys at the back of its turns, each in the band of its line's head, unless they are there.
-- Says whether any was not.
local function offer(name, keys, bands)
  if #keys == 0 then return false end
  local turn, members = draw('turns', #keys), { 'LT' }
  for i, key in ipairs(keys) do members[2 * i], members[2 * i + 1] = integer(bands[i] * BAND + turn + i), key end
  redis.call('SADD', lined, name)
  return call_with('ZADD', turns_of(name), members) > 0
end

-- The same for lines of any tasks.
local function offer_lines(offered, bands)
  local by_task, any_new = {}, false
  for i, line in ipairs(offered) do
    local name, key = split_line(line)
    local own = by_task[name] or { keys = {}, bands = {}, count = 0 }
    local place = own.count + 1
    by_task[name], own.count, own.keys[place], own.bands[place] = own, place, key, bands[i]
  end
  for name, own in pairs(by_task) do any_new = offer(name, own.keys, own.bands) or any_new end
  return any_new
end

-- Offers lines that are known to hold a job.
local function offer_waiting(offered)
  local bands, has_bands = {}, members_of(banded, offered)
  for i, line in ipairs(offered) do bands[i] = has_bands[i] == 1 and head_band(line) or 0 end
  return offer_lines(offered, bands)
end

-- Offers those of these lines that hold any job.
local function offer_again(candidates)
  local offered = {}
  for i, holds_any in ipairs(call_with('ZMSCORE', lines, candidates)) do offered[#offered + 1] = holds_any and candidates[i] or nil end
  return offer_waiting(offered)
end

-- Puts each job in its line, at the rank that it has always had.
local function join_lines(ids, their_traits)
  local joined, members, bands, names, with_priority = {}, {}, {}, {}, {}
  for i, id in ipairs(ids) do
    local rank, line = read_trait(their_traits[i])
    if not members[line] then
      joined[#joined + 1], members[line], bands[line] = line, {}, math.huge
      push(names, '0', line)
    end
    push(members[line], rank, id)
    local band = band_of(rank)
    bands[line] = math.min(bands[line], band)
    if band ~= 0 then with_priority[#with_priority + 1] = line end
  end
  local heads = {}
  for i, line in ipairs(joined) do
    call_with('ZADD', jobs_in(line), members[line])
    heads[i] = bands[line]
  end
  call_with('ZADD', lines, names)
  call_with('SADD', banded, with_priority)
  if offer_lines(joined, heads) then wake_workers() end
end

local function retire_if_idle(name)
  if redis.call('EXISTS', turns_of(name), resting_of(name), jobs_in(pen_of(name))) == 0 then redis.call('SREM', lined, name) end
end

local function leave_line(line, id)
  if redis.call('ZREM', jobs_in(line), id) == 0 then return false end
  if redis.call('EXISTS', jobs_in(line)) == 1 then return true end
  local name, key = split_line(line)
  forget_lines({ line })
  local leases = tonumber(redis.call('HGET', busy, line) or 0)
  if leases < 0 then redis.call('HSET', busy, line, -leases) end
  redis.call('ZREM', turns_of(name), key)
  redis.call('ZREM', resting_of(name), line)
  redis.call('SREM', stalled_by(key), line)
  retire_if_idle(name)
  return true
end
