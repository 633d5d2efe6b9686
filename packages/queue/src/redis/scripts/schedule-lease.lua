-- Gives up to args.most schedules that are due, and hides them for args.ms.

local due = {}
for i, name in ipairs(due_members(ticks, args.most)) do
  redis.call('ZADD', ticks, now + args.ms, name)
  due[i] = cjson.decode(redis.call('HGET', schedules, name))
end
return { now = now, due = due, dueIn = due_in(ticks) }
