-- Ends the job args.id wherever it is. Gives 'cancelled', 'ended' or 'missing'.

return once(function()
  local id = args.id
  if redis.call('HEXISTS', jobs, id) == 0 then return 'missing', true end
  if redis.call('HEXISTS', ended, id) == 1 then return 'ended', true end

  local worker = holder_of(id)
  if worker then
    redis.call('HDEL', held_by(worker), id)
    hint(channel_of(worker))
  elseif redis.call('ZREM', scheduled, id) == 0 then
    -- Finding it in a list would take time in line with the backlog, so the claim that meets it drops it.
    redis.call('HINCRBY', tombstones, id, 1)
  end
  finish('cancelled', { id }, {})
  return 'cancelled'
end)
