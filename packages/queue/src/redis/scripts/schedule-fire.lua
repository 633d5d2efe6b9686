-- Stores one job and moves its schedule on, unless that tick has fired. args: name, at, nextAt, placements

local stored = redis.call('HGET', schedules, args.name)
local firing = stored and cjson.decode(stored)
if not firing or firing.nextAt ~= args.at then return false end

add_jobs(args.placements)
if args.nextAt then
  firing.nextAt = args.nextAt
  redis.call('HSET', schedules, args.name, cjson.encode(firing))
  redis.call('ZADD', ticks, args.nextAt, args.name)
else
  redis.call('HDEL', schedules, args.name)
  redis.call('ZREM', ticks, args.name)
end
return true
