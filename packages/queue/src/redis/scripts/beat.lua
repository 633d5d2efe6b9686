-- A worker's heartbeat, and the queue's chores.
-- args: those of `heartbeat`, with about.names; crash = { limit, error }; retention in milliseconds

-- Removes the jobs that ended longer ago than the retention, and says whether more are left.
local function sweep()
  local removed = 0
  while removed < 2000 do
    local oldest = redis.call('LINDEX', expiry, 0)
    local entry = oldest and cjson.decode(oldest)
    if not entry or entry.at + args.retention > now then return false end
    redis.call('LPOP', expiry)
    call_with('HDEL', jobs, entry.ids)
    call_with('HDEL', ended, entry.ids)
    redis.call('HINCRBY', counts, entry.status, -#entry.ids)
    removed = removed + #entry.ids
  end
  return true
end

local function unhandled(living)
  local names, handled = {}, {}
  for _, record in ipairs(living) do
    for _, name in ipairs(record.about.names) do handled[name] = true end
  end
  for _, name in ipairs(redis.call('SUNION', parked, suspects)) do
    if not handled[name] then names[#names + 1] = name end
  end
  return names
end

local beat, living = heartbeat(function(worker) return evict(worker, args.crash) end)
beat.unfinished = sweep() or beat.unfinished
beat.held = list_claims(args.worker, {})
beat.unhandled = unhandled(living)
return beat
