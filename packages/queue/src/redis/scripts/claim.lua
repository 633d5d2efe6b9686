-- Takes up to args.want due jobs for args.worker, of the tasks in args.rules, within args.limits.
-- The best priority goes first. Within it, `ready` and each task's lines get equal shares.

local function running_everywhere()
  local running = 0
  for _, worker in ipairs(redis.call('HKEYS', workers)) do
    running = running + redis.call('HLEN', held_by(worker)) + redis.call('HLEN', draining_at(worker))
  end
  return running
end

-- How many of `most` jobs a queue's or a task's limits let start now. If a rate allows none, also the time to wait.
local function room_under(limits, scope, most, count_running)
  if limits.globalConcurrency then most = math.min(most, limits.globalConcurrency - count_running()) end
  if most <= 0 or not limits.rate then return most end
  return allowance(scope, limits.rate, most)
end

-- Gives a task's lines the jobs and turns that they have been waiting for.
local function rouse(name)
  if redis.call('EXISTS', resting_of(name), jobs_in(pen_of(name))) == 0 then return end
  local rested = due_members(resting_of(name), MOST_AT_ONCE)
  call_with('ZREM', resting_of(name), rested)
  offer_again(rested)
  local suspect = args.takesSuspect and redis.call('ZRANGE', jobs_in(pen_of(name)), 0, 0)[1]
  if suspect and leave_line(pen_of(name), suspect) then make_due({ suspect }, push_front) end
end

-- The tasks that could start a job now, each with its band and its room. `roused` has those that were seen before.
local function contenders(batch, roused)
  local found = {}
  for _, name in ipairs(redis.call('SMEMBERS', lined)) do
    local rule = args.rules[name]
    if rule and not roused[name] then
      roused[name] = true
      rouse(name)
    end
    local first = rule and redis.call('ZRANGE', turns_of(name), '0', '0', 'WITHSCORES')[2]
    if first then
      local room, wait = room_under(rule, name, args.want, function() return redis.call('HGET', busy, name) or 0 end)
      if room > 0 then found[#found + 1] = { name = name, band = band_of(first), room = room, rule = rule } end
      throttle(batch, wait)
    elseif rule then
      retire_if_idle(name)
    end
  end
  return found
end

local function in_best_band(candidates)
  local best = {}
  for _, candidate in ipairs(candidates) do
    if not best[1] or candidate.band < best[1].band then best = {} end
    if not best[1] or candidate.band == best[1].band then best[#best + 1] = candidate end
  end
  return best
end

-- Of work under a limit, only an ordered key may be claimed ahead: its worker runs the jobs one after another.
local function is_tight(rule)
  return rule.globalConcurrency or rule.rate or rule.ratePerKey or (rule.perKey and not rule.ordered)
end

-- Says whether it took all that there was.
local function fill(batch, goal)
  local roused, plain_left, exhausted = {}, redis.call('EXISTS', ready) == 1, false
  while #batch.ids < goal and not is_spent(batch) and not exhausted do
    local candidates = contenders(batch, roused)
    if plain_left then candidates[#candidates + 1] = { band = 0 } end
    local rivals = in_best_band(candidates)
    exhausted = #rivals == 0
    for _, rival in ipairs(rivals) do
      if rival.rule and is_tight(rival.rule) then batch.tight, goal = true, math.min(goal, args.free) end
    end
    local share, first = math.ceil((goal - #batch.ids) / #rivals), #rivals > 1 and draw('rounds', 1) or 0
    for i = 1, #rivals do
      local rival, count = rivals[(first + i) % #rivals + 1], math.min(share, goal - #batch.ids)
      if count <= 0 then break end
      if batch.tight then batch.spare = 0 end
      if rival.name then
        take_turns(batch, rival.name, math.min(count, rival.room), rival.band)
      else
        plain_left = not take_ready(batch, count)
      end
    end
  end
  for name in pairs(roused) do throttle(batch, due_in(resting_of(name))) end
  return exhausted
end

-- Fills the batch as far as the limits on the whole queue allow.
local function fill_within(batch, limits)
  if next(limits) == nil then return fill(batch, args.want) end
  local room, wait = room_under(limits, '', args.want, running_everywhere)
  batch.tight = true
  if wait and redis.call('EXISTS', ready, lined) > 0 then throttle(batch, wait) end
  if room <= 0 then return true end
  local exhausted = fill(batch, math.min(room, args.free))
  if limits.rate then record_starts('', limits.rate, #batch.ids) end
  return exhausted
end

local function claim()
  local batch = new_batch()
  if redis.call('SISMEMBER', paused, '') == 1 then return batch end
  -- No job may start until it is sure not to have expired.
  local timed = redis.call('EXISTS', deadlines, scheduled) > 0
  local current = not timed or expire_due()
  if timed and current then promote_due() end
  expect_in(batch, current and fill_within(batch, args.limits) and (timed and due_in(scheduled) or math.huge) or 0)
  set_fields(held_by(args.worker), batch.holds)
  return batch
end
