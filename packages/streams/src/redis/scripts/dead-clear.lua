-- Takes args.ids out of the group's dead letters: due again if args.replay, else away for good. Gives how many.
-- If ARGV goes on, it has the fields and values that replace the message's own.

return once(function()
  if args.replay then wake_workers() end
  return unshelve(function(id)
    redis.call('HDEL', errors, id)
    redis.call('HDEL', attempts, id)
    if not args.replay then return drop_copy(id) end
    if #ARGV > 1 then redis.call('HSET', copies, id, cmsgpack.pack({ unpack(ARGV, 2) })) end
    redis.call('ZADD', ages, time_of(id), id)
    make_due(id)
  end)
end)
