-- The keys of one consumer group, and the moves that more than one script makes. args: stream, group
--
-- A message is first delivered straight from the stream, with token 0, and is held in the group's pending list.
-- If that delivery does not end in an ack, the message is set aside: copied here and acknowledged there. So retries
-- and dead letters belong to one group and outlast any trimming, and whoever still finds an entry pending owns it.

local copies = base .. 'copies'     -- hash: id -> the entry's fields, packed
local due = base .. 'due'           -- sorted set: padded id by the time it is due; 0 for what was handed back
local suspects = base .. 'suspects' -- list of the ids that wait for a worker that holds no other suspect
local attempts = base .. 'attempts' -- hash: id -> attempts that have failed
local crashes = base .. 'crashes'   -- hash: id -> workers that have died holding it
local errors = base .. 'errors'     -- hash: id -> time:error, for dead letters
local locks = base .. 'locks'       -- hash: idempotency key -> the id that has it in flight
local locked = base .. 'locked'     -- hash: id -> { idempotency key -> ttl }

local function followers_of(id) return base .. 'followers:' .. id end
local function wake_workers() hint(args.stream .. ':work') end

-- Padded ids sort as the stream does, so what is due together keeps its order.
local function padded(id)
  return (string.gsub(id, '%d+', function(digits) return string.rep('0', 20 - #digits) .. digits end))
end

local function unpadded(member)
  return (string.gsub(member, '0*(%d+)', '%1'))
end

local function pending_for(worker, count, id)
  return redis.call('XPENDING', args.stream, args.group, id or '-', id or '+', count, worker)
end

local function holds(worker, claim)
  if claim.token == 0 then return #pending_for(worker, 1, claim.id) == 1 end
  return tonumber(redis.call('HGET', held_by(worker), claim.id)) == claim.token
end

-- Frees the idempotency keys of these messages, marking them done if `handled`, and lets their copies try again.
local function unlock(ids, handled)
  for i, keys in ipairs(lookup(locked, ids)) do
    if keys then
      for key, ttl in pairs(cjson.decode(keys)) do
        if handled then redis.call('SET', key, ids[i], 'PX', ttl) end
        redis.call('HDEL', locks, key)
      end
      redis.call('HDEL', locked, ids[i])
      local followers = redis.call('SMEMBERS', followers_of(ids[i]))
      for _, follower in ipairs(followers) do redis.call('ZADD', due, 'XX', 0, padded(follower)) end
      if #followers > 0 then redis.call('DEL', followers_of(ids[i])) end
    end
  end
end

-- Ends a claim that stands, keeping the message. Gives false if it was trimmed from the stream in the meantime.
local function set_aside(worker, claim)
  unlock({ claim.id }, false)
  if claim.token ~= 0 then return redis.call('HDEL', held_by(worker), claim.id) == 1 end
  local entry = redis.call('XRANGE', args.stream, claim.id, claim.id)[1]
  redis.call('XACK', args.stream, args.group, claim.id)
  if entry then
    redis.call('HSET', copies, claim.id, cmsgpack.pack(entry[2]))
  else
    redis.call('HINCRBY', base .. 'counts', 'lost', 1)
  end
  return entry ~= nil
end

local function make_due(id, delay)
  redis.call('ZADD', due, delay and now + delay or 0, padded(id))
end

local function dead_letter(id, failure)
  redis.call('HSET', errors, id, now .. ':' .. failure)
  redis.call('HDEL', crashes, id)
  shelve(id)
end

local function claims_of(worker, most)
  local claims = {}
  for i, entry in ipairs(pending_for(worker, most)) do claims[i] = { id = entry[1], token = 0 } end
  return list_claims(worker, claims)
end

-- Takes back a bounded part of what a worker holds, and says whether that was all. `crash` is set if it died.
local function evict(worker, crash)
  local claims = claims_of(worker, 1000)
  for _, claim in ipairs(claims) do
    if set_aside(worker, claim) then
      if crash and redis.call('HINCRBY', crashes, claim.id, 1) > crash.limit then
        redis.call('HINCRBY', attempts, claim.id, 1)
        dead_letter(claim.id, crash.error)
      else
        make_due(claim.id)
      end
    end
  end
  if #claims > 0 then wake_workers() end
  if #claims >= 1000 then return false end
  redis.call('XGROUP', 'DELCONSUMER', args.stream, args.group, worker)
  return true
end

local function size_of(fields)
  local bytes = 0
  for i = 1, #fields do bytes = bytes + #fields[i] end
  return bytes
end
