-- How a job becomes due, comes back from a worker, or runs out of time.

local MOST_AT_ONCE = 1000

local function push_back(ids)
  if #ids == 0 then return end
  draw('pushed', #ids)
  if call_with('RPUSH', ready, ids) == #ids then wake_workers() end
end

local function push_front(ids)
  local reversed = {}
  for i, id in ipairs(ids) do reversed[#ids + 1 - i] = id end
  call_with('LPUSH', ready, reversed)
end

-- `push_plain` puts those that have no line in `ready`.
local function make_due(ids, push_plain)
  local known, plain, others, their_traits = lookup(traits, ids), {}, {}, {}
  for i, id in ipairs(ids) do
    if known[i] then others[#others + 1], their_traits[#others + 1] = id, known[i] else plain[#plain + 1] = id end
  end
  push_plain(plain)
  join_lines(others, their_traits)
end

-- `members` lists time, id, time, id...
local function schedule(members)
  if #members == 0 then return end
  local soonest = due_in(scheduled)
  call_with('ZADD', scheduled, members)
  if due_in(scheduled) ~= soonest then wake_workers() end
end

-- Of jobs that are about to wait again, ends those whose time ran out while they were held, and gives the rest.
local function unless_overdue(ids)
  local late, expired, rest = lookup(overdue, ids), {}, {}
  for i, id in ipairs(ids) do table.insert(late[i] and expired or rest, id) end
  finish('expired', expired, {})
  return rest
end

local function hand_back(ids)
  if #ids == 0 then return end
  make_due(unless_overdue(ids), push_front)
  wake_workers()
end

-- Ends those of these jobs that are waiting past their deadline.
local function expire(ids)
  local expired = {}
  for i, deadline in ipairs(call_with('ZMSCORE', deadlines, ids)) do
    local id = ids[i]
    if deadline and tonumber(deadline) <= now and redis.call('ZREM', deadlines, id) == 1 then
      if holder_of(id) then
        redis.call('HSET', overdue, id, 1)
      else
        withdraw(id)
        expired[#expired + 1] = id
      end
    end
  end
  finish('expired', expired, {})
end

-- Expires a bounded number of jobs, and says whether that was all.
local function expire_due()
  local late = due_members(deadlines, MOST_AT_ONCE)
  expire(late)
  return #late < MOST_AT_ONCE
end

local function promote_due()
  local due = due_members(scheduled, MOST_AT_ONCE)
  if #due > 0 then
    redis.call('ZREMRANGEBYRANK', scheduled, 0, #due - 1)
    make_due(due, push_back)
  end
  return #due < MOST_AT_ONCE
end

-- Takes back a bounded part of a worker's jobs, and says whether that was all. `crash` is set if the worker died.
local function evict(worker, crash)
  end_draining_since(worker, now)
  local ids, back = redis.call('HRANDFIELD', held_by(worker), MOST_AT_ONCE), {}
  table.sort(ids)
  release(call_with('HMGET', held_by(worker), ids))
  call_with('HDEL', held_by(worker), ids)
  for _, id in ipairs(ids) do
    if crash and increment(crashes, id) > crash.limit then
      record_failure(id, increment(attempts, id), crash.error)
      finish('failed', { id }, { crash.error })
    else
      back[#back + 1] = id
    end
  end
  hand_back(back)
  return #ids < MOST_AT_ONCE
end
