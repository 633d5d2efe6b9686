-- Removes a bounded number of jobs. args: call, and those of `walk`

return once(function()
  local ids, seen = {}, {}
  local cursor = walk(function(id)
    if not seen[id] then ids[#ids + 1], seen[id] = id, true end
    return true
  end)
  remove(args.status, ids)

  -- There may be no worker to drop their entries.
  local buried = 0
  for _, id in ipairs(#ids > 0 and redis.call('LRANGE', ready, 0, 2 * STRIDE - 1) or {}) do
    if not bury(id) then break end
    buried = buried + 1
  end
  redis.call('LTRIM', ready, buried, -1)
  return { removed = #ids, cursor = cursor }
end)
