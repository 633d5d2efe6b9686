-- Gives how many of the group's messages are set aside and still to be handled, and how many are dead.

local dead_count = redis.call('ZCARD', dead)
return { aside = redis.call('HLEN', copies) - dead_count, dead = dead_count }
