-- Gives a page of the schedules, as JSON texts, from args.cursor.

local page = redis.call('HSCAN', schedules, args.cursor, 'COUNT', 100)
return { cursor = page[1], fields = page[2] }
