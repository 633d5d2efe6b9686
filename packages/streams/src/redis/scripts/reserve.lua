-- For each of args.requests, { id, token, key, ttl }, gives what `idempotent` is to do with the message: 'go', 'done',
-- or 'released' if its claim is gone, as it is once it has been deferred behind a copy in flight.
-- With args.ahead nothing is deferred, and such a message gets 'busy'.

-- The holder's exit makes its followers due. This is only the poll beneath that.
local RECHECK_AFTER = 5000

local ids, keys, tokens = {}, {}, nil
for i, request in ipairs(args.requests) do ids[i], keys[i] = request.id, request.key end
if #ids > 8 then
  tokens = {}
  for _, claim in ipairs(claims_of(args.worker, 1000000)) do tokens[claim.id] = claim.token end
end

local function defer(request, holder)
  local kept, key = set_aside(args.worker, request)
  if kept then
    put_back(request.id, key, RECHECK_AFTER)
    redis.call('SADD', followers_of(holder), request.id)
    redis.call('HSET', followed, holder, 1)
  end
  return 'released'
end

local done, holders, earlier = redis.call('MGET', unpack(keys)), lookup(locks, keys), lookup(locked, ids)
local verdicts, new_holders, new_locks, new_locked = {}, {}, {}, {}
for i, request in ipairs(args.requests) do
  local id, key = request.id, request.key
  local holder = new_holders[key] or holders[i] or id
  if not (tokens and tokens[id] == request.token or not tokens and holds(args.worker, request)) then
    verdicts[i] = 'released'
  elseif done[i] then
    verdicts[i] = 'done'
  elseif holder ~= id then
    verdicts[i] = args.ahead and 'busy' or defer(request, holder)
  else
    local own = earlier[i] and cmsgpack.unpack(earlier[i]) or {}
    if holders[i] ~= id then push(own, key, string.format('%d', request.ttl)) end
    push(new_locks, key, id)
    push(new_locked, id, cmsgpack.pack(own))
    verdicts[i], new_holders[key] = 'go', id
  end
end
call_with('HSET', locks, new_locks)
call_with('HSET', locked, new_locked)
return verdicts
