-- How a job ends, and how it is removed.

local ERRORS_KEPT = 20

local function tell_watchers(ids)
  if redis.call('EXISTS', watched) == 0 then return end
  local awaited = {}
  for i, is_watched in ipairs(call_with('SMISMEMBER', watched, ids)) do
    if is_watched == 1 then awaited[#awaited + 1] = ids[i] end
  end
  if #awaited == 0 then return end
  call_with('SREM', watched, awaited)
  hint(base .. 'changed', table.concat(awaited, '\0'))
end

local function record_failure(id, attempt, failure)
  local kept = {}
  for entry in string.gmatch(redis.call('HGET', errors, id) or '', '%Z+') do kept[#kept + 1] = entry end
  kept[#kept + 1] = attempt .. ':' .. now .. ':' .. failure
  redis.call('HSET', errors, id, table.concat(kept, '\0', math.max(1, #kept - ERRORS_KEPT + 1)))
  redis.call('HSET', attempts, id, attempt)
end

local function free_identities(ids)
  local own = {}
  for _, identity in ipairs(lookup(identified, ids)) do own[#own + 1] = identity or nil end
  if #own == 0 then return end
  call_with('HDEL', identities, own)
  call_with('HDEL', identified, ids)
end

local function tell_holders(ids)
  local arrived = {}
  for i, holder in ipairs(lookup(pins, ids)) do
    if holder then
      arrived[holder] = arrived[holder] or {}
      push(arrived[holder], now_text, ids[i])
    end
  end
  for holder, members in pairs(arrived) do
    call_with('ZADD', arrivals_for(holder), members)
    hint(arrivals_for(holder))
  end
end

-- The one exit. The ids must already be out of every other place, with no lease.
local function finish(status, ids, values)
  if #ids == 0 then return end
  local stamp, fields, members = status .. ':' .. now_text .. ':', {}, {}
  for i, id in ipairs(ids) do
    fields[2 * i - 1], fields[2 * i] = id, stamp .. (values[i] or '')
    members[2 * i - 1], members[2 * i] = now_text, id
  end
  call_with('HSET', ended, fields)
  if status == 'failed' then
    for _, id in ipairs(ids) do shelve(id) end
  else
    call_with('ZADD', index_of(status), members)
    draw(status, #ids)
  end
  if redis.call('EXISTS', crashes, overdue, deadlines, identified, pins) > 0 then
    forget(crashes, ids)
    forget(overdue, ids)
    call_with('ZREM', deadlines, ids)
    free_identities(ids)
    tell_holders(ids)
  end
  tell_watchers(ids)
end

-- Takes an open job out of wherever it is.
local function withdraw(id)
  local found = redis.call('ZREM', scheduled, id) == 1
  local trait = redis.call('HGET', traits, id)
  if trait then
    local _, line = read_trait(trait)
    found = leave_line(pen_of(name_in(line)), id) or found
    if leave_line(line, id) then
      -- It may have been holding up the line.
      if offer_again({ line }) then wake_workers() end
      return
    end
  end
  if found then return end
  local worker = holder_of(id)
  if worker then
    begin_draining(worker, id)
    hint(channel_of(worker))
  else
    -- Finding it in the list would take time in line with the backlog, so the claim that meets it drops it.
    redis.call('HINCRBY', tombstones, id, 1)
  end
end

-- Whether this entry of the id in `ready` was withdrawn. Its tombstone goes with it.
local function bury(id)
  local left = redis.call('HGET', tombstones, id)
  if not left then return false end
  if count_in(left) <= 1 then redis.call('HDEL', tombstones, id) else redis.call('HINCRBY', tombstones, id, -1) end
  return true
end

-- Removes all that is left of jobs that have ended with this status.
local function erase(status, ids)
  call_with('ZREM', index_of(status), ids)
  for _, key in ipairs({ jobs, ended, traits, attempts, errors, progress }) do forget(key, ids) end
end

-- Removes jobs that have this status, whatever it is.
local function remove(status, ids)
  if status == 'scheduled' or status == 'queued' or status == 'running' then
    for _, id in ipairs(ids) do withdraw(id) end
    status = 'cancelled'
    finish(status, ids, {})
  end
  erase(status, ids)
end
