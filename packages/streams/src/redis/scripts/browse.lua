-- Gives up to args.count entries from args.from, which may be exclusive, and whether those are the last.

local entries, bytes, from = {}, 0, args.from
while #entries < args.count and bytes < REPLY_BUDGET do
  local command, far_end = args.newestFirst and 'XREVRANGE' or 'XRANGE', args.newestFirst and '-' or '+'
  local step = redis.call(command, args.stream, from, far_end, 'COUNT', math.min(10, args.count - #entries))
  if #step == 0 then return { entries = entries, exhausted = true } end
  for _, entry in ipairs(step) do
    entries[#entries + 1], bytes, from = entry, bytes + size_of(entry[2]), '(' .. entry[1]
  end
end
return { entries = entries, exhausted = false }
