-- Gives a page of dead letters. args: those of `read_shelf`

return read_shelf(function(id)
  local record = redis.call('HGET', jobs, id) or ''
  local _, at, failure = read_ending(redis.call('HGET', ended, id))
  local attempt = tonumber(redis.call('HGET', attempts, id) or 1)
  return { id = id, record = record, error = failure, failedAt = at, attempt = attempt }, #record + #failure
end)
