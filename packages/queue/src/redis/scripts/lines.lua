-- Lines: where a due job waits if it has a key, a priority, a limit or no handler. Plain jobs never come here.
--
-- There is one for each task and key, named `task NUL key`. It is sorted by rank: the priority picks a band of
-- scores, and within a band jobs stand as they were sent. A line that may be able to start a job is among its task's
-- turns, in the band of its head. A claim drops it from there if it is blocked, and what unblocks it offers it again.

local traits = base .. 'traits' -- hash: id -> rank, a space, line
local lines = base .. 'lines'   -- sorted set of the lines that hold any job, by name
local lined = base .. 'lined'   -- set of the tasks that a claim should look at
local banded = base .. 'banded' -- set of the lines that have had a job with a priority since they were last empty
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

-- The same for lines of any tasks. `bands` has those lines that are to be offered.
local function offer_lines(candidates, bands)
  local by_task, any_new = {}, false
  for _, line in ipairs(candidates) do
    if bands[line] then
      local name, key = split_line(line)
      local own = by_task[name] or { keys = {}, bands = {} }
      by_task[name], own.keys[#own.keys + 1], own.bands[#own.keys + 1] = own, key, bands[line]
    end
  end
  for name, own in pairs(by_task) do any_new = offer(name, own.keys, own.bands) or any_new end
  return any_new
end

-- Offers those of these lines that hold any job.
local function offer_again(candidates)
  if #candidates == 0 then return false end
  local bands, has_bands = {}, members_of(banded, candidates)
  for i, holds_any in ipairs(call_with('ZMSCORE', lines, candidates)) do
    if holds_any then bands[candidates[i]] = has_bands[i] == 1 and head_band(candidates[i]) or 0 end
  end
  return offer_lines(candidates, bands)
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
  for _, line in ipairs(joined) do call_with('ZADD', jobs_in(line), members[line]) end
  call_with('ZADD', lines, names)
  call_with('SADD', banded, with_priority)
  if offer_lines(joined, bands) then wake_workers() end
end

local function retire_if_idle(name)
  if redis.call('EXISTS', turns_of(name), resting_of(name), jobs_in(pen_of(name))) == 0 then redis.call('SREM', lined, name) end
end

local function leave_line(line, id)
  if redis.call('ZREM', jobs_in(line), id) == 0 then return false end
  if redis.call('EXISTS', jobs_in(line)) == 1 then return true end
  local name, key = split_line(line)
  forget_lines({ line })
  redis.call('ZREM', turns_of(name), key)
  redis.call('ZREM', resting_of(name), line)
  redis.call('SREM', stalled_by(key), line)
  retire_if_idle(name)
  return true
end
