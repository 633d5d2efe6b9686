-- Takes args.ids out of the dead letters: back to `ready` if args.replay, else away for good. Gives how many.

return once(function()
  return unshelve(function(id)
    redis.call('HDEL', ended, id)
    redis.call('HDEL', attempts, id)
    if args.replay then push_ready({ id }) else redis.call('HDEL', jobs, id) end
  end)
end)
