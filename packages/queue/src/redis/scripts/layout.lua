-- The keys of a queue, and the moves that more than one script makes.
--
-- A job's record never changes. Its id is in exactly one place: `scheduled`, `ready`, a side list, a worker's
-- `held` hash, or `ended`.

local jobs = base .. 'jobs'             -- hash: id -> name NUL envelope NUL body
local ready = base .. 'ready'           -- list of ids
local scheduled = base .. 'scheduled'   -- sorted set: id by the time it is due
local ended = base .. 'ended'           -- hash: id -> status:time:result or error
local expiry = base .. 'expiry'         -- list of { at, ids }: what ended together, oldest first
local attempts = base .. 'attempts'     -- hash: id -> attempts that have failed
local crashes = base .. 'crashes'       -- hash: id -> workers that have died holding it
local tombstones = base .. 'tombstones' -- hash: id -> entries in the lists that were cancelled
local watched = base .. 'watched'       -- set of the ids whose result someone awaits
local counts = base .. 'counts'         -- hash of counters

-- Side lists, one for each task, with a set that names those that exist. Jobs are `parked` by a worker that has
-- no handler for them, and `suspects` wait for a worker that holds no other.
local parked, suspects = base .. 'parked', base .. 'suspects'
local function side_list(side, name) return side .. ':' .. name end

local function wake_workers() hint(base .. 'work') end

local function name_in(record)
  local stop = string.find(record, '\0', 1, true)
  return stop and string.sub(record, 1, stop - 1)
end

local function read_ending(ending)
  local status, at, start = string.match(ending, '^(%a+):(%d+):()')
  return status, tonumber(at), string.sub(ending, start)
end

local function push_ready(ids)
  if #ids > 0 and call_with('RPUSH', ready, ids) == #ids then wake_workers() end
end

-- Puts ids back at the head of a list, in their order.
local function push_front(key, ids)
  local reversed = {}
  for i, id in ipairs(ids) do reversed[#ids + 1 - i] = id end
  call_with('LPUSH', key, reversed)
end

local function schedule(id, delay)
  local soonest = due_in(scheduled)
  redis.call('ZADD', scheduled, now + delay, id)
  if not soonest or delay < soonest then wake_workers() end
end

local function tell_watchers(ids)
  if redis.call('EXISTS', watched) == 0 then return end
  local awaited = {}
  for i, is_watched in ipairs(call_with('SMISMEMBER', watched, ids)) do
    if is_watched == 1 then awaited[#awaited + 1] = ids[i] end
  end
  if #awaited == 0 then return end
  call_with('SREM', watched, awaited)
  hint(base .. 'ended', table.concat(awaited, '\0'))
end

-- The one exit. The ids must already be out of every other place.
local function finish(status, ids, values)
  if #ids == 0 then return end
  local stamp, fields = status .. ':' .. now .. ':', {}
  for i, id in ipairs(ids) do fields[2 * i - 1], fields[2 * i] = id, stamp .. (values[i] or '') end
  call_with('HSET', ended, fields)
  forget(crashes, ids)
  if status == 'failed' then
    for _, id in ipairs(ids) do shelve(id) end
  else
    forget(attempts, ids)
    redis.call('HINCRBY', counts, status, #ids)
    redis.call('RPUSH', expiry, cjson.encode({ at = now, status = status, ids = ids }))
  end
  tell_watchers(ids)
end

local function holder_of(id)
  for _, worker in ipairs(redis.call('HKEYS', workers)) do
    if redis.call('HEXISTS', held_by(worker), id) == 1 then return worker end
  end
end

-- Takes back up to 1,000 of a worker's jobs, and says whether that was all. `crash` is set if the worker died.
local function evict(worker, crash)
  local ids = redis.call('HRANDFIELD', held_by(worker), 1000)
  if #ids == 0 then return true end
  table.sort(ids)
  call_with('HDEL', held_by(worker), ids)
  local back = {}
  for _, id in ipairs(ids) do
    if crash and redis.call('HINCRBY', crashes, id, 1) > crash.limit then
      redis.call('HINCRBY', attempts, id, 1)
      finish('failed', { id }, { crash.error })
    else
      back[#back + 1] = id
    end
  end
  push_front(ready, back)
  wake_workers()
  return #ids < 1000
end
