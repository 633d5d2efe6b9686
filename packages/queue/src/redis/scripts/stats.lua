-- Gives the number of jobs with each status.

local function counter(name) return tonumber(redis.call('HGET', counts, name) or 0) end

local running = 0
for _, worker in ipairs(redis.call('HKEYS', workers)) do running = running + redis.call('HLEN', held_by(worker)) end
local later = redis.call('ZCOUNT', scheduled, '(' .. now, '+inf')

return {
  scheduled = later,
  queued = redis.call('HLEN', jobs) - redis.call('HLEN', ended) - later - running,
  running = running,
  completed = counter('completed'),
  failed = redis.call('ZCARD', dead),
  cancelled = counter('cancelled'),
}
