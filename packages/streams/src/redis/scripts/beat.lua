-- A worker's heartbeat, and the stream's chores. It also makes the group, if that is new or was lost with the data.
-- args: those of `heartbeat`; crash = { limit, error }; rule; after, the cursor for a new group; broadcast; retention

local MOST_TRIMMED = 10000

-- Consumers that are not Scallion's, as when a group is taken over from other code, go by how long they have
-- held their oldest message or, with none, been idle.
local function evict_strangers()
  for _, listed in ipairs(redis.call('XINFO', 'CONSUMERS', args.stream, args.group)) do
    local consumer = to_table(listed)
    if consumer.name == WAITING then
      if consumer.pending == 0 then redis.call('XGROUP', 'DELCONSUMER', args.stream, args.group, WAITING) end
    elseif not is_registered(consumer.name) then
      local oldest = pending_for(consumer.name, 1)[1]
      if (oldest and oldest[3] or consumer.idle) >= args.rules.silent.silence and not evict(consumer.name) then return false end
    end
  end
  return true
end

local function remove_dead_broadcasters()
  local silent = redis.call('ZRANGE', broadcasters, '-inf', now - 2 * args.rules.silent.silence, 'BYSCORE', 'LIMIT', 0, 10)
  for _, name in ipairs(silent) do remove_group(name, args.home .. 'group:' .. name .. ':') end
end

-- Trims some of what is past the retention and that every group has acknowledged, and says whether that was all.
local function trim()
  local keep_from = string.format('%d-0', math.max(0, now - args.retention))
  if not redis.call('XRANGE', args.stream, '-', keep_from, 'COUNT', 1)[1] then return true end
  for _, group in ipairs(groups()) do
    local needed = redis.call('XPENDING', args.stream, group.name, '-', '+', 1)[1]
    local unread = redis.call('XRANGE', args.stream, '(' .. group['last-delivered-id'], '+', 'COUNT', 1)[1]
    for _, entry in pairs({ needed = needed, unread = unread }) do
      if padded(entry[1]) < padded(keep_from) then keep_from = entry[1] end
    end
  end
  -- Whole blocks first, which is cheap. What is then left is less than one.
  if redis.call('XTRIM', args.stream, 'MINID', '~', keep_from, 'LIMIT', MOST_TRIMMED) > 0 then return false end
  redis.call('XTRIM', args.stream, 'MINID', keep_from)
  return true
end

local created = not own_group()
if created then
  redis.call('XGROUP', 'CREATE', args.stream, args.group, '0', 'MKSTREAM')
  set_cursor(args.after)
end
if args.broadcast then redis.call('ZADD', broadcasters, now, args.group) end
remove_dead_broadcasters()
release_delayed()
notice_trimming(own_group())
release_strays(redis.call('HRANDFIELD', leases, 20))

local beat = heartbeat(function(worker) return evict(worker, args.crash) end)
local all_evicted, all_trimmed = evict_strangers(), not args.retention or trim()
beat.unfinished = beat.unfinished or not all_evicted or not all_trimmed
-- A worker's concurrency bounds what it holds.
beat.held = claims_of(args.worker, 1000000)
beat.created = created
-- Each loss is told to one worker.
local lost = redis.call('HMGET', counts, 'lost', 'told')
beat.lost = (lost[1] or 0) - (lost[2] or 0)
if beat.lost > 0 then redis.call('HSET', counts, 'told', lost[1]) end
return beat
