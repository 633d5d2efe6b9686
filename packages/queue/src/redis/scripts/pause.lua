-- Pauses or resumes args.key, which is '' for the whole queue. args: call, key, paused

return once(function()
  if args.paused then return redis.call('SADD', paused, args.key) == 1 end
  offer_again(redis.call('SMEMBERS', stalled_by(args.key)))
  redis.call('DEL', stalled_by(args.key))
  wake_workers()
  return redis.call('SREM', paused, args.key) == 1
end)
