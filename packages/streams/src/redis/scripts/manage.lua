-- Does args.action to the group: 'pause', 'resume', 'seek' to just past args.after, or 'remove'.
-- Gives 'missing', 'unchanged' or 'done'; for a removal also 'in use', or 'more' if it must be called again.

local function remove()
  local all = redis.call('HGETALL', workers)
  for i = 1, args.rules and #all or 0, 2 do
    if not rule_against(all[i], cjson.decode(all[i + 1]), args.rules) then return 'in use' end
  end
  local keys = redis.call('SPOP', lined, 1000)
  for _, key in ipairs(keys) do redis.call('UNLINK', line_of(key)) end
  if #keys == 1000 then return 'more' end
  remove_group(args.group, base)
  return 'done'
end

return once(function()
  local group = own_group()
  if not group then return 'missing', true end
  if args.action == 'remove' then return remove() end
  if args.action == 'pause' then return redis.call('SET', paused, now, 'NX') and 'done' or 'unchanged' end
  wake_workers()
  if args.action == 'resume' then return redis.call('DEL', paused) == 1 and 'done' or 'unchanged' end

  local cursor = padded(group['last-delivered-id'])
  if cursor > (redis.call('HGET', counts, 'furthest') or '') then redis.call('HSET', counts, 'furthest', cursor) end
  set_cursor(args.after)
  return 'done'
end)
