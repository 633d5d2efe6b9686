-- The keys that `idempotent` has in flight.

local locks = base .. 'locks'       -- hash: idempotency key -> the id that has it
local locked = base .. 'locked'     -- hash: id -> { idempotency key, ttl, ... }
local followed = base .. 'followed' -- hash of the ids that copies are deferred behind

local function followers_of(id) return base .. 'followers:' .. id end

-- Frees the keys of these messages, and lets their copies try again. `settlements` has those of any that were
-- acknowledged, whose keys are marked done.
local function unlock(ids, settlements)
  local freed = {}
  for i, packed in ipairs(lookup(locked, ids)) do
    local keys, acked = packed and cmsgpack.unpack(packed) or {}, settlements and settlements[i]
    for j = 1, #keys, 2 do
      freed[#freed + 1] = keys[j]
      -- One that was reserved ahead comes first.
      if acked and not acked.dropped and not (acked.unused and j == 1) then
        redis.call('SET', keys[j], ids[i], 'PX', keys[j + 1])
      end
    end
  end
  if #freed == 0 then return end
  call_with('HDEL', locks, freed)
  call_with('HDEL', locked, ids)
  for i, has_followers in ipairs(lookup(followed, ids)) do
    if has_followers then
      for _, follower in ipairs(redis.call('SMEMBERS', followers_of(ids[i]))) do redis.call('ZADD', due, 'XX', 0, padded(follower)) end
      redis.call('DEL', followers_of(ids[i]))
      redis.call('HDEL', followed, ids[i])
    end
  end
end
