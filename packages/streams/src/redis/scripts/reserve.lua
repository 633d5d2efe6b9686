-- For each of args.requests, { id, token, key, ttl }, gives what `idempotent` is to do with the message:
-- 'go', 'done', or 'released' if its claim is gone, as it is once it has been deferred behind a copy in flight.

-- The holder's exit makes its followers due. This is only the poll beneath that.
local RECHECK_AFTER = 5000

local function reserve(request)
  if not holds(args.worker, request) then return 'released' end
  if redis.call('EXISTS', request.key) == 1 then return 'done' end

  local holder = redis.call('HGET', locks, request.key)
  if holder and holder ~= request.id then
    if set_aside(args.worker, request) then
      make_due(request.id, RECHECK_AFTER)
      redis.call('SADD', followers_of(holder), request.id)
    end
    return 'released'
  end

  local keys = cjson.decode(redis.call('HGET', locked, request.id) or '{}')
  keys[request.key] = request.ttl
  redis.call('HSET', locks, request.key, request.id)
  redis.call('HSET', locked, request.id, cjson.encode(keys))
  return 'go'
end

local verdicts = {}
for i, request in ipairs(args.requests) do verdicts[i] = reserve(request) end
return verdicts
