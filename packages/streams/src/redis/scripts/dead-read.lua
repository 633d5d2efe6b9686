-- Gives a page of the group's dead letters. args: those of `read_shelf`

return read_shelf(function(id)
  local fields = cmsgpack.unpack(redis.call('HGET', copies, id))
  local at, failure = string.match(redis.call('HGET', errors, id), '^(%d+):(.*)$')
  local attempt = tonumber(redis.call('HGET', attempts, id) or 1)
  return { id = id, fields = fields, error = failure, failedAt = tonumber(at), attempt = attempt }, size_of(fields) + #failure
end)
