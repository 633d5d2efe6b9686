-- What one claim has gathered. `holds` are the fields for its worker's `held` hash. `skipped` and `bytes` bound its
-- work, and `spare` is how many more jobs it may take behind another of their ordered key.

local MOST_SKIPPED = 1000
local token = integer(args.call.number)

local function new_batch()
  return { ids = {}, records = {}, holds = {}, bytes = 0, skipped = 0, spare = args.want - args.free }
end

local function is_spent(batch) return batch.skipped >= MOST_SKIPPED or batch.bytes >= REPLY_BUDGET end
local function is_suspect(crash_count) return crash_count and count_in(crash_count) >= args.suspectAfter end

-- `line` is given if the job needs a lease on it.
local function take(batch, id, record, line)
  local place, holds = #batch.ids + 1, batch.holds
  batch.ids[place], batch.records[place], batch.bytes = id, record, batch.bytes + #record
  holds[2 * place - 1], holds[2 * place] = id, line and token .. ' ' .. line or token
end

local function fail_as_corrupt(batch, id)
  batch.skipped = batch.skipped + 1
  finish('failed', { id }, { '{"name":"ValidationError","message":"The stored job is corrupt"}' })
end

local function expect_in(batch, ms)
  if ms and ms < (batch.dueIn or math.huge) then batch.dueIn = ms end
end

-- Notes that a rate limit keeps due work waiting for `ms`, if that is given.
local function throttle(batch, ms)
  batch.throttled = batch.throttled or ms ~= nil or nil
  expect_in(batch, ms and math.max(1, ms))
end
