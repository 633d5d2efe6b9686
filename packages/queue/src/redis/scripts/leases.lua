-- What running jobs count against. One under a concurrency limit has a lease on its line and its task: its entry in
-- its worker's `held` hash is then the token, a space and the line.

-- A job that was ended while it ran keeps its lease here until its handler has stopped. hash: id -> time, a space, entry
local function draining_at(worker) return base .. 'draining:' .. worker end

-- The token of an entry in `held`, and the line and task of its lease.
local function read_hold(entry)
  local token, line, name = string.match(entry or '', '^(%d+) ((%Z*)%z.*)$')
  return token or entry, line, name
end

-- `leased` lists line, task, line, task... Says whether any line was waiting for that.
local function end_leases(leased)
  if #leased == 0 then return false end
  return offer_waiting(select(2, count_up(busy, leased, -1)))
end

local function release(entries)
  local leased = {}
  for _, entry in ipairs(entries) do push(leased, select(2, read_hold(entry))) end
  end_leases(leased)
  if #leased > 0 then wake_workers() end
end

local function end_draining(worker, id)
  local entry = redis.call('HGET', draining_at(worker), id)
  if not entry then return end
  redis.call('HDEL', draining_at(worker), id)
  release({ string.match(entry, '^%d+ (.*)$') })
  wake_workers()
end

-- Takes a job from its worker, which has yet to stop the handler.
local function begin_draining(worker, id)
  end_draining(worker, id)
  redis.call('HSET', draining_at(worker), id, now_text .. ' ' .. redis.call('HGET', held_by(worker), id))
  redis.call('HDEL', held_by(worker), id)
end

local function end_draining_since(worker, time)
  local entries = redis.call('HGETALL', draining_at(worker))
  for i = 1, #entries, 2 do
    if count_in(string.match(entries[i + 1], '^%d+')) <= time then end_draining(worker, entries[i]) end
  end
end
