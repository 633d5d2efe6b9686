-- Takes args.ids out of the dead letters: due again if args.replay, else away for good. Gives how many.
-- args.body, if it is there, replaces the input.

return once(function()
  local ids = {}
  unshelve(function(id) ids[#ids + 1] = id end)
  if not args.replay then
    erase('failed', ids)
    return #ids
  end
  for _, id in ipairs(args.body and ids or {}) do
    redis.call('HSET', jobs, id, (string.match(redis.call('HGET', jobs, id), '^.*%z') or '') .. args.body)
  end
  for _, key in ipairs({ ended, attempts, progress }) do forget(key, ids) end
  make_due(ids, push_back)
  return #ids
end)
