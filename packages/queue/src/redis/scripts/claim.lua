-- Takes up to args.want due jobs for args.worker, of the tasks in args.names.

-- How many entries one call may pass over: those cancelled, or of tasks that this worker does not handle.
local MOST_SKIPPED = 1000

local function promote_due()
  local due = redis.call('ZRANGE', scheduled, '-inf', now, 'BYSCORE', 'LIMIT', 0, 1000)
  if #due == 0 then return end
  redis.call('ZREMRANGEBYRANK', scheduled, 0, #due - 1)
  push_ready(due)
end

-- Whether this entry of the id was cancelled while it waited. Its tombstone goes with it.
local function bury(id)
  local left = redis.call('HGET', tombstones, id)
  if not left then return false end
  if left == '1' then redis.call('HDEL', tombstones, id) else redis.call('HINCRBY', tombstones, id, -1) end
  return true
end

local function claim()
  local handles = set_of(args.names)
  local batch = { ids = {}, records = {} }
  local bytes, skipped, sidelined = 0, 0, false

  local function sideline(side, name, id)
    redis.call('RPUSH', side_list(side, name), id)
    redis.call('SADD', side, name)
    sidelined = true
  end

  -- Fills the batch from one list until it holds `goal` jobs, and says whether the list ran out.
  local function take_from(list, goal, for_suspects)
    while #batch.ids < goal and skipped < MOST_SKIPPED and bytes < REPLY_BUDGET do
      local ids = redis.call('LPOP', list, goal - #batch.ids)
      if not ids then return true end
      local records, buried = call_with('HMGET', jobs, ids), lookup(tombstones, ids)
      local crashed = for_suspects and {} or lookup(crashes, ids)
      for i, id in ipairs(ids) do
        if bytes >= REPLY_BUDGET then
          push_front(list, { unpack(ids, i) })
          break
        end
        local record = records[i]
        local name = record and name_in(record)
        if (buried[i] and bury(id)) or not record then
          skipped = skipped + 1
        elseif not name then
          skipped = skipped + 1
          finish('failed', { id }, { '{"name":"ValidationError","message":"The stored job is corrupt"}' })
        elseif not handles[name] then
          skipped = skipped + 1
          sideline(parked, name, id)
        elseif crashed[i] and tonumber(crashed[i]) >= args.suspectAfter then
          skipped = skipped + 1
          sideline(suspects, name, id)
        else
          batch.ids[#batch.ids + 1] = id
          batch.records[#batch.ids] = record
          bytes = bytes + #record
        end
      end
    end
    return false
  end

  local function take_from_side(side, goal)
    for _, name in ipairs(redis.call('SMEMBERS', side)) do
      if handles[name] then
        local list = side_list(side, name)
        take_from(list, goal, side == suspects)
        if redis.call('EXISTS', list) == 0 then redis.call('SREM', side, name) end
      end
    end
  end

  promote_due()
  if args.takesSuspect then
    take_from_side(suspects, 1)
    batch.suspect = batch.ids[1]
  end
  take_from_side(parked, args.want)
  local ran_out = take_from(ready, args.want)

  local fields, token = {}, tostring(args.call.number)
  for i, id in ipairs(batch.ids) do fields[2 * i - 1], fields[2 * i] = id, token end
  call_with('HSET', held_by(args.worker), fields)
  if sidelined then wake_workers() end
  batch.dueIn = (sidelined or not ran_out) and 0 or due_in(scheduled)
  return batch
end
