-- Gives the number of jobs with each status, or false if there are more to expire first.

if not expire_due() then return false end
local stats = { running = 0, scheduled = redis.call('ZCOUNT', scheduled, '(' .. now, '+inf') }
for _, worker in ipairs(redis.call('HKEYS', workers)) do
  stats.running = stats.running + redis.call('HLEN', held_by(worker))
end
for _, status in ipairs({ 'completed', 'failed', 'cancelled', 'expired' }) do
  stats[status] = redis.call('ZCARD', index_of(status))
end
stats.queued = redis.call('HLEN', jobs) - redis.call('HLEN', ended) - stats.scheduled - stats.running
return stats
