-- All that is stored about a job but for its result, and its size in bytes.

local function describe(id, status, record)
  local ending = redis.call('HGET', ended, id)
  local failures, reported = redis.call('HGET', errors, id) or '', redis.call('HGET', progress, id)
  return {
    id = id,
    status = status,
    record = record,
    errors = failures,
    progress = reported or nil,
    dueAt = status == 'scheduled' and tonumber(redis.call('ZSCORE', scheduled, id)) or nil,
    endedAt = ending and select(2, read_ending(ending)) or nil,
    worker = status == 'running' and holder_of(id) or nil,
  }, #failures + #(reported or '')
end
