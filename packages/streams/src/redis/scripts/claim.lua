-- Takes up to args.want messages for the worker, within the subscription's limits.

local function running_everywhere()
  local running = 0
  for _, consumer in ipairs(redis.call('XPENDING', args.stream, args.group)[4] or {}) do
    if consumer[1] ~= WAITING then running = running + consumer[2] end
  end
  for _, other in ipairs(redis.call('HKEYS', workers)) do running = running + redis.call('HLEN', held_by(other)) end
  return running
end

-- Says whether it took all that there was.
local function fill(goal, group)
  take_due(goal)
  local rested, later = due_members(resting, MOST_SKIPPED), {}
  call_with('ZREM', resting, rested)
  offer(rested)
  while #batch.ids < goal and not is_spent() and take_turns(goal, later) do end
  for from = 1, #later, MOST_SKIPPED do offer({ unpack(later, from, math.min(#later, from + MOST_SKIPPED - 1)) }) end
  -- A key that took its share and could take more has not had its last word.
  for _, key in ipairs(later) do
    batch.more = batch.more or (taken[key] > 0 and taken[key] < rooms[key] and not rule.ordered)
  end

  local furthest = redis.call('HGET', counts, 'furthest')
  local may_repeat = furthest and padded(group['last-delivered-id']) < furthest
  while #batch.ids < goal and not is_spent() do
    local skipped = batch.skipped
    if not take_new(goal, may_repeat) then return not batch.more end
    -- Reading past a key that must wait is worth it only for a slot that is free.
    if batch.skipped > skipped and #batch.ids > args.free then break end
  end
  return false
end

local function record_claims()
  local fields, keys = {}, {}
  for place = 1, keyed and #batch.ids or 0 do
    local key = batch.leased[place]
    if key then
      keys[#keys + 1] = key
      push(fields, batch.ids[place], key)
    end
  end
  set_fields(leases, fields)
  count_up(busy, keys, 1)
  if rule.rate then record_starts('', rule.rate, #batch.ids) end
  if not meter then return end
  for key, count in pairs(taken) do meter.record(key, count) end
  meter.save()
end

-- Hands back what would make the reply too large.
local function shed_excess()
  local bytes, kept = 0, 0
  while kept < #batch.ids and bytes < REPLY_BUDGET do
    kept = kept + 1
    bytes = bytes + size_of(batch.entries[kept][2])
  end
  for place = #batch.ids, kept + 1, -1 do
    local id = batch.ids[place]
    put_back(id, select(2, set_aside(worker, { id = id })))
    batch.ids[place], batch.entries[place] = nil, nil
  end
end

local function claim(reply)
  local group = own_group()
  if not group or redis.call('EXISTS', paused, seeking) > 0 then return end
  release_delayed()
  notice_trimming(group)

  local goal, wait = args.want, nil
  -- An ordered key alone may be claimed ahead: its worker runs the messages one after another.
  reply.tight = rule.globalConcurrency or rule.rate or rule.ratePerKey or (rule.perKey and not rule.ordered)
  reply.tight = reply.tight and true or nil
  if rule.globalConcurrency then goal = math.min(goal, rule.globalConcurrency - running_everywhere()) end
  if rule.rate and goal > 0 then goal, wait = allowance('', rule.rate, goal) end
  if goal > 0 then
    spare = reply.tight and 0 or args.want - args.free
    goal = reply.tight and math.min(goal, args.free) or goal
    if goal == 0 or not fill(goal, group) then reply.dueIn = 0 end
    if batch.advanced then persist_cursor() end
    record_claims()
    if batch.bytes >= REPLY_BUDGET then shed_excess() end
  end

  local unread = wait and redis.call('XRANGE', args.stream, '(' .. group['last-delivered-id'], '+', 'COUNT', 1)[1]
  local limited_for = (wait and (unread or due_in(due) == 0 or redis.call('EXISTS', turns) == 1)) and wait or due_in(resting)
  reply.throttled = limited_for ~= nil
  local soonest = math.min(limited_for or math.huge, due_in(due) or math.huge, due_in(delayed) or math.huge, args.poll or math.huge)
  if soonest < math.huge then reply.dueIn = reply.dueIn or math.max(goal > 0 and 0 or wait or 1000, soonest) end
end
