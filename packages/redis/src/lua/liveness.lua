-- Who is alive. Each worker has a record in the hash `workers`, and its dedicated connection listens on a channel
-- of its own, which shows a kill at once and stays up while its event loop is blocked.

local workers = base .. 'workers'

local function channel_of(worker) return base .. 'worker:' .. worker end
local function held_by(worker) return base .. 'held:' .. worker end

local function is_registered(worker)
  return redis.call('HEXISTS', workers, worker) == 1
end

-- A worker whose record is corrupt seems long silent, until its next beat writes another.
local function record_in(text)
  local record = table_in(text)
  return record.beat and record or { beat = 0 }
end

local function is_connected(worker)
  return (redis.pcall('PUBSUB', 'SHARDNUMSUB', channel_of(worker))[2] or 0) > 0
end

-- The rule by which a worker seems dead, or nil if it seems alive.
local function rule_against(worker, record, rules)
  if record.verified and not is_connected(worker) then return rules.disconnected end
  if now - record.beat >= rules.silent.silence - rules.silent.grace then return rules.silent end
end

-- Describes each worker that seems alive by args.rules. `held(worker)` gives the ids that one holds.
local function living_workers(held)
  local living, all = {}, redis.call('HGETALL', workers)
  for i = 1, #all, 2 do
    local id, record = all[i], record_in(all[i + 1])
    if not rule_against(id, record, args.rules) then
      living[#living + 1] = { id = id, about = record.about, beat = record.beat, held = held(id) }
    end
  end
  return living
end

-- Records the beat of args.worker and judges the others. `evict(worker)` takes back a bounded part of what a dead
-- one holds, and says whether that was all. Gives the start of a Heartbeat, and the records of the living.
local function heartbeat(evict)
  local beat, living = { seen = is_connected(args.worker), missing = 0, unfinished = false }, {}
  local own = { beat = now, verified = args.byConnection and (beat.seen or args.trusted), about = args.about }
  redis.call('HSET', workers, args.worker, cjson.encode(own))

  local all = redis.call('HGETALL', workers)
  for i = 1, #all, 2 do
    local worker, record = all[i], record_in(all[i + 1])
    local rule = worker ~= args.worker and rule_against(worker, record, args.rules) or nil
    local missed_at = rule and (record.missedAt or now)
    if rule and now - record.beat >= rule.silence and now - missed_at >= rule.grace then
      if evict(worker) then
        redis.call('HDEL', workers, worker)
      else
        beat.unfinished, beat.missing = true, beat.missing + 1
      end
    else
      if missed_at ~= record.missedAt then
        record.missedAt = missed_at
        redis.call('HSET', workers, worker, cjson.encode(record))
      end
      if rule then beat.missing = beat.missing + 1 else living[#living + 1] = record end
    end
  end
  return beat, living
end

-- An entry in `held` starts with its claim's token.
local function token_in(entry) return tonumber(string.match(entry or '', '^%d+') or '') end

-- Appends the claims in a worker's hash of id -> token to `claims`.
local function list_claims(worker, claims)
  local held = redis.call('HGETALL', held_by(worker))
  for i = 1, #held, 2 do claims[#claims + 1] = { id = held[i], token = token_in(held[i + 1]) } end
  return claims
end
