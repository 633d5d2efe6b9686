-- Gives the standing of each of args.ids, until the reply is full, and marks the open ones as awaited.

local standings, bytes = {}, 0
for i, id in ipairs(args.ids) do
  local ending = redis.call('HGET', ended, id)
  if ending then
    local status, _, value = read_ending(ending)
    standings[i], bytes = { status = status, value = value }, bytes + #value
    if bytes > REPLY_BUDGET then break end
  elseif redis.call('HEXISTS', jobs, id) == 1 then
    redis.call('SADD', watched, id)
    standings[i] = { status = 'open' }
  else
    standings[i] = { status = 'missing' }
  end
end
return standings
