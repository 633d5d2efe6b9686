-- Gives the status of each of args.ids, or false for one that does not exist.

local function status_of(id)
  local ending = redis.call('HGET', ended, id)
  if ending then return (read_ending(ending)) end
  if redis.call('HEXISTS', jobs, id) == 0 then return false end
  if tonumber(redis.call('ZSCORE', scheduled, id) or 0) > now then return 'scheduled' end
  return holder_of(id) and 'running' or 'queued'
end

local statuses = {}
for i, id in ipairs(args.ids) do statuses[i] = status_of(id) end
return statuses
