-- Describes up to args.limit jobs. args: those of `walk`

local found, bytes = {}, 0
local cursor = walk(function(id, record)
  local job, size = describe(id, args.status, record)
  found[#found + 1], bytes = job, bytes + size
  return #found < args.limit and bytes < REPLY_BUDGET
end)
return { jobs = found, cursor = cursor }
