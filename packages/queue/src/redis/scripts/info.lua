-- Describes the job args.id, or gives false if there is none.

expire({ args.id })
local status = status_of(args.id)
return status and describe(args.id, status, redis.call('HGET', jobs, args.id))
