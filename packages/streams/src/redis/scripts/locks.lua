-- The keys that `idempotent` has in flight. A settlement names its own. Those of a claim that ended without one are
-- left, and count for nothing, since their message is no longer held.

local locks = base .. 'locks'       -- hash: idempotency key -> the id that has it
local followed = base .. 'followed' -- hash of the ids that copies are deferred behind

local function followers_of(id) return base .. 'followers:' .. id end

-- Lets the copies that wait for these messages try again.
local function call_followers(ids)
  for i, has_followers in ipairs(lookup(followed, ids)) do
    if has_followers then
      for _, follower in ipairs(redis.call('SMEMBERS', followers_of(ids[i]))) do redis.call('ZADD', due, 'XX', 0, padded(follower)) end
      redis.call('DEL', followers_of(ids[i]))
      redis.call('HDEL', followed, ids[i])
    end
  end
end

-- Frees the keys of settlements that stood. `keys` lists key, ttl, key, ttl..., and one with a ttl is marked done.
local function unlock(settlements)
  local freed = {}
  for _, settlement in ipairs(settlements) do
    local keys = settlement.keys
    for i = 1, keys and #keys or 0, 2 do
      freed[#freed + 1] = keys[i]
      if keys[i + 1] ~= '' then redis.call('SET', keys[i], settlement.id, 'PX', keys[i + 1]) end
    end
  end
  call_with('HDEL', locks, freed)
end
