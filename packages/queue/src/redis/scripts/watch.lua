-- Gives the standing of each of args.ids, until the reply is full, and marks the open ones as watched.

expire(args.ids)
local standings, bytes, reports = {}, 0, redis.call('EXISTS', progress) == 1
for i, id in ipairs(args.ids) do
  local ending = redis.call('HGET', ended, id)
  local standing = { status = 'missing', progress = reports and redis.call('HGET', progress, id) or nil }
  if ending then
    local status, _, value = read_ending(ending)
    standing.status, standing.value = status, value
  elseif redis.call('HEXISTS', jobs, id) == 1 then
    redis.call('SADD', watched, id)
    standing.status = 'open'
  end
  standings[i], bytes = standing, bytes + #(standing.value or '') + #(standing.progress or '')
  if bytes > REPLY_BUDGET then break end
end
return standings
