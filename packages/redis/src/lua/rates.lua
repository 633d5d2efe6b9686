-- Rate limits, { limit, per }, that hold for every stretch of time. Each scope has a list of its latest starts.

local function starts_in(scope) return base .. 'starts:' .. scope end

-- How many of `most` may start now. If that is none, also the milliseconds until one may.
local function allowance(scope, rate, most)
  local room = math.min(most, rate.limit)
  local oldest = redis.call('LRANGE', starts_in(scope), rate.limit - room, rate.limit - 1)
  for _, time in ipairs(oldest) do
    if time + rate.per > now then room = room - 1 end
  end
  return room, room == 0 and oldest[#oldest] + rate.per - now or nil
end

local function record_starts(scope, rate, count)
  if count == 0 then return end
  local key, times = starts_in(scope), {}
  for i = 1, count do times[i] = now_text end
  if call_with('LPUSH', key, times) > rate.limit then redis.call('LTRIM', key, 0, rate.limit - 1) end
  redis.call('PEXPIRE', key, rate.per)
end
