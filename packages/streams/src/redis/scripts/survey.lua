-- Gives the stream's length, how many entries are delayed, and the names of its groups.

local names = {}
for i, group in ipairs(groups()) do names[i] = group.name end
return { length = redis.call('XLEN', args.stream), delayed = redis.call('ZCARD', delayed), groups = names }
