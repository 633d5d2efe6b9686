-- The worker's one call: settles what has ended, then claims what is due again, then reads new entries.
-- args: call, worker, settlements, want, takesSuspect, suspectAfter

local worker = args.worker

local function acknowledge(claim)
  if claim.token == 0 then return redis.call('XACK', args.stream, args.group, claim.id) == 1 end
  if not holds(worker, claim) then return false end
  for _, key in ipairs({ held_by(worker), copies, attempts, crashes }) do redis.call('HDEL', key, claim.id) end
  return true
end

local function put_back(settlement)
  if not holds(worker, settlement) or not set_aside(worker, settlement) then return false end
  local id = settlement.id
  if settlement.to == 'released' then
    make_due(id)
    return true
  end
  redis.call('HSET', attempts, id, settlement.attempt)
  if settlement.to == 'failed' then
    dead_letter(id, settlement.value)
  else
    redis.call('HDEL', crashes, id)
    make_due(id, settlement.delay)
  end
  return true
end

local function settle()
  local refused, acknowledged, any_put_back = {}, {}, false
  for i, settlement in ipairs(args.settlements) do
    if settlement.to == 'completed' and acknowledge(settlement) then
      acknowledged[#acknowledged + 1] = settlement.id
    elseif settlement.to ~= 'completed' and put_back(settlement) then
      any_put_back = true
    else
      refused[#refused + 1] = { i - 1, 'released' }
    end
  end
  unlock(acknowledged, true)
  if any_put_back then wake_workers() end
  return refused
end

local entries, bytes = {}, 0

local function claim_again(batch)
  local function take(id)
    local fields = cmsgpack.unpack(redis.call('HGET', copies, id))
    redis.call('HSET', held_by(worker), id, args.call.number)
    batch.ids[#batch.ids + 1] = id
    entries[#batch.ids], bytes = { id, fields }, bytes + size_of(fields)
  end

  batch.suspect = args.takesSuspect and redis.call('LPOP', suspects) or nil
  if batch.suspect then take(batch.suspect) end
  for _, member in ipairs(redis.call('ZRANGE', due, '-inf', now, 'BYSCORE', 'LIMIT', 0, args.want - #batch.ids)) do
    if bytes > REPLY_BUDGET then break end
    local id = unpadded(member)
    redis.call('ZREM', due, member)
    if tonumber(redis.call('HGET', crashes, id) or 0) < args.suspectAfter then
      take(id)
    else
      redis.call('RPUSH', suspects, id)
      batch.dueIn = 0
    end
  end
  batch.again = #batch.ids
end

local function claim_new(batch)
  local room = args.want - #batch.ids
  if room == 0 or bytes > REPLY_BUDGET then return end
  local read = redis.call('XREADGROUP', 'GROUP', args.group, worker, 'COUNT', room, 'STREAMS', args.stream, '>')
  for _, entry in ipairs(read and read[1][2] or {}) do
    if bytes <= REPLY_BUDGET then
      batch.ids[#batch.ids + 1] = entry[1]
      entries[#batch.ids], bytes = entry, bytes + size_of(entry[2])
    elseif set_aside(worker, { id = entry[1], token = 0 }) then
      make_due(entry[1])
    end
  end
end

local first_time = false
local batch = once(function()
  first_time = true
  local batch = { refused = settle(), ids = {}, again = 0 }
  -- Nobody would take back the claims of a worker that is not registered. Its next beat mends that.
  if args.want > 0 and is_registered(worker) then
    claim_again(batch)
    claim_new(batch)
    batch.dueIn = (bytes > REPLY_BUDGET and 0) or batch.dueIn or due_in(due)
  end
  return batch, #args.settlements == 0 and #batch.ids == 0
end)

-- The receipt does without the entries, which a resend can read again.
for i, id in ipairs(first_time and {} or batch.ids) do
  local copy = redis.call('HGET', copies, id)
  entries[i] = copy and { id, cmsgpack.unpack(copy) } or redis.call('XRANGE', args.stream, id, id)[1] or false
end

batch.failures = lookup(attempts, { unpack(batch.ids, 1, batch.again) })
batch.entries, batch.ids = entries, nil
return batch
