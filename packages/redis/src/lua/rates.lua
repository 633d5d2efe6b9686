-- Rate limits, { limit, per }, that hold for every stretch of time.
--
-- A scope has a hash of key -> log. A log is the number of recent starts, and then ` time:count` for each group of
-- them, oldest first. After one period a new hash takes over, and the logs that it has not taken up go with the old one.

-- The most groups in a log. Under a higher limit, starts within a hundredth of the period count from the last of them.
local MOST_GROUPS = 100

-- The number of starts in a log that still count, and their groups.
local function recent_starts(log, rate)
  local total, from = string.match(log, '^(%d+)()')
  while total do
    local time, count, after = string.match(log, '^ (%d+):(%d+)()', from)
    if not time then break end
    if time + rate.per > now then return tonumber(total), string.sub(log, from) end
    total, from = total - count, after
  end
  return 0, ''
end

local function with_starts(groups, count, rate)
  local grain = rate.limit > MOST_GROUPS and rate.per / MOST_GROUPS or 1
  local last, time, before = string.match(groups, '() (%d+):(%d+)$', -32)
  if last and math.floor(time / grain) == math.floor(now / grain) then
    groups, count = string.sub(groups, 1, last - 1), count + before
  end
  return string.format('%s %s:%d', groups, now_text, count)
end

-- The logs of one scope. `read` comes first for each key, and `save` last.
local function open_meter(scope, rate)
  local current, earlier = base .. 'starts:' .. scope, base .. 'started:' .. scope
  local meter, totals, groups, changes = {}, {}, {}, {}

  function meter.read(keys)
    local newer, older = lookup(current, keys), lookup(earlier, keys)
    for i, key in ipairs(keys) do
      local log = newer[i] or older[i]
      if log then totals[key], groups[key] = recent_starts(log, rate) end
    end
  end

  -- How many of `most` may start now. If that is none, also the milliseconds until one may.
  function meter.allowance(key, most)
    local room = rate.limit - (totals[key] or 0)
    if room > 0 then return room < most and room or most end
    return 0, string.match(groups[key], '%d+') + rate.per - now
  end

  local first_start = '1 ' .. now_text .. ':1'
  function meter.record(key, count)
    local total = (totals[key] or 0) + count
    if count == 0 then return end
    push(changes, key, total == 1 and first_start or string.format('%d', total) .. with_starts(groups[key] or '', count, rate))
  end

  function meter.save()
    if #changes == 0 then return end
    local life = redis.call('PTTL', current)
    if life >= 0 and life <= 2 * rate.per then
      -- Unlike a rename or an expiry, this frees a large hash in the background.
      redis.call('UNLINK', earlier)
      redis.call('RENAME', current, earlier)
    end
    set_fields(current, changes)
    if life <= 2 * rate.per then redis.call('PEXPIRE', current, 3 * rate.per) end
  end

  return meter
end

-- These two are for a scope that is not split by key.
local function allowance(scope, rate, most)
  local meter = open_meter(scope, rate)
  meter.read({ '' })
  return meter.allowance('', most)
end

local function record_starts(scope, rate, count)
  local meter = open_meter(scope, rate)
  meter.read({ '' })
  meter.record('', count)
  meter.save()
end
