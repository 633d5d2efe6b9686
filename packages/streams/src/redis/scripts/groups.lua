-- Gives the length of args.stream, and { name, lag, pending } for each of its groups.

-- Redis cannot tell a group's lag once entries were deleted. Counting then stops here.
local MOST_COUNTED = 10000

if redis.call('EXISTS', args.stream) == 0 then return { length = 0, groups = {} } end

local groups = {}
for i, pairs_list in ipairs(redis.call('XINFO', 'GROUPS', args.stream)) do
  local info = {}
  for j = 1, #pairs_list, 2 do info[pairs_list[j]] = pairs_list[j + 1] end
  local lag = info.lag or #redis.call('XRANGE', args.stream, '(' .. info['last-delivered-id'], '+', 'COUNT', MOST_COUNTED)
  groups[i] = { name = info.name, lag = lag, pending = info.pending }
end
return { length = redis.call('XLEN', args.stream), groups = groups }
