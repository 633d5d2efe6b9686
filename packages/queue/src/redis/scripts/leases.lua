-- What running jobs count against: each one under a concurrency limit has a lease on its line and its task.

local leases = base .. 'leases' -- hash: id -> line
local busy = base .. 'busy'     -- hash: line or task -> leases

-- A job that was ended while it ran keeps its lease here until its handler has stopped. hash: id -> time:line
local function draining_at(worker) return base .. 'draining:' .. worker end

-- Adds `step` to the counts for each of these lines, and gives the distinct ones.
local function count_leases(leased, step)
  local names = {}
  for i, line in ipairs(leased) do names[i] = name_in(line) end
  count_up(busy, names, step)
  return count_up(busy, leased, step)
end

-- Ends the leases of those of these jobs that have one, and says whether any had.
local function release(ids)
  local leased = {}
  for _, line in ipairs(lookup(leases, ids)) do leased[#leased + 1] = line or nil end
  if #leased == 0 then return false end
  call_with('HDEL', leases, ids)
  offer_again(count_leases(leased, -1))
  return true
end

local function end_draining(worker, id)
  local entry = redis.call('HGET', draining_at(worker), id)
  if not entry then return false end
  redis.call('HDEL', draining_at(worker), id)
  local line = string.match(entry, '^%d+:(.+)$')
  if line then offer_again(count_leases({ line }, -1)) end
  wake_workers()
  return true
end

local function begin_draining(worker, id)
  end_draining(worker, id)
  redis.call('HSET', draining_at(worker), id, now .. ':' .. (redis.call('HGET', leases, id) or ''))
  redis.call('HDEL', leases, id)
end

local function end_draining_since(worker, time)
  local entries = redis.call('HGETALL', draining_at(worker))
  for i = 1, #entries, 2 do
    if tonumber(string.match(entries[i + 1], '^%d+')) <= time then end_draining(worker, entries[i]) end
  end
end
