-- Lines: where a message waits while its key is at a limit. There is one for each key, in the stream's order.
-- A message that was never delivered stays in the pending list meanwhile, so that nothing has to be copied.
-- An ordered one that waits for a retry is in `due`, and also keeps its place at the head of its line.

local WAITING = 'scallion:waiting' -- the consumer that has those
local lined = base .. 'lined'      -- set of the keys that have a line
local turns = base .. 'turns'      -- sorted set of those that may be able to start a message
local resting = base .. 'resting'  -- sorted set: key by when its rate allows more
local leases = base .. 'leases'    -- hash: id -> key, for what is held under a key limit
local busy = base .. 'busy'        -- hash: key -> leases

local function line_of(key) return base .. 'line:' .. key end

local function offer(keys)
  local members, turn = { 'NX' }, nil
  for i, has_line in ipairs(members_of(lined, keys)) do
    if has_line == 1 then
      turn = turn or redis.call('HINCRBY', counts, 'turns', #keys) - #keys
      push(members, string.format('%d', turn + i), keys[i])
    end
  end
  if turn then call_with('ZADD', turns, members) end
end

local function join_lines(ids, keys)
  local joined, members = {}, {}
  for i, id in ipairs(ids) do
    local key = keys[i]
    if not members[key] then joined[#joined + 1], members[key] = key, {} end
    push(members[key], '0', padded(id))
  end
  for _, key in ipairs(joined) do call_with('ZADD', line_of(key), members[key]) end
  call_with('SADD', lined, joined)
  offer(joined)
end

-- Ends the leases of those of these messages that have one, and says whether any had.
local function release(ids)
  local keys = {}
  for _, key in ipairs(lookup(leases, ids)) do keys[#keys + 1] = key or nil end
  if #keys == 0 then return false end
  call_with('HDEL', leases, ids)
  offer((count_up(busy, keys, -1)))
  return true
end
