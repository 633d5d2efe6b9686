-- Signs args.worker off, handing back what it still holds with the engine's `evict`. Gives false if there is more.

if not evict(args.worker) then return false end
redis.call('HDEL', workers, args.worker)
return true
