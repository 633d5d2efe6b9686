-- Removes a group, and all that it keeps but for its lines. `group_base` starts its keys.

local function remove_group(name, group_base)
  for _, worker in ipairs(redis.call('HKEYS', group_base .. 'workers')) do redis.call('UNLINK', group_base .. 'held:' .. worker) end
  for _, id in ipairs(redis.call('HKEYS', group_base .. 'followed')) do redis.call('UNLINK', group_base .. 'followers:' .. id) end
  for key in string.gmatch('workers copies ages due suspects attempts crashes errors dead counts paused', '%S+') do
    redis.call('UNLINK', group_base .. key)
  end
  for key in string.gmatch('turns resting leases busy locks followed', '%S+') do redis.call('UNLINK', group_base .. key) end
  redis.call('ZREM', broadcasters, name)
  return redis.call('EXISTS', args.stream) == 1 and redis.call('XGROUP', 'DESTROY', args.stream, name) == 1
end
