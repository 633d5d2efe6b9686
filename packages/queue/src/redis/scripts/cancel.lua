-- Ends the job args.id wherever it is, and removes it too if args.remove. Gives 'cancelled', 'ended' or 'missing'.

return once(function()
  local id = args.id
  expire({ id })
  local status = status_of(id)
  if not status then return 'missing', true end
  local open = redis.call('HEXISTS', ended, id) == 0
  if args.remove then
    remove(status, { id })
  elseif open then
    withdraw(id)
    finish('cancelled', { id }, {})
  end
  return open and 'cancelled' or 'ended'
end)
