-- Takes args.ids out of the group's dead letters: due again if args.replay, else away for good. Gives how many.

return once(function()
  if args.replay then wake_workers() end
  return unshelve(function(id)
    redis.call('HDEL', errors, id)
    redis.call('HDEL', attempts, id)
    if args.replay then make_due(id) else redis.call('HDEL', copies, id) end
  end)
end)
