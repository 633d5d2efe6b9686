-- A worker's heartbeat. It also makes the group, at the oldest entry, if that is new or was lost with the data.
-- args: those of `heartbeat`; crash = { limit, error }

if redis.pcall('XPENDING', args.stream, args.group, '-', '+', 1).err then
  redis.call('XGROUP', 'CREATE', args.stream, args.group, '0', 'MKSTREAM')
end

local beat = heartbeat(function(worker) return evict(worker, args.crash) end)
-- A worker's concurrency bounds what it holds.
beat.held = claims_of(args.worker, 1000000)
beat.lost = tonumber(redis.call('HGET', base .. 'counts', 'lost') or 0)
return beat
