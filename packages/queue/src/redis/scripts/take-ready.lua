-- Takes up to `count` plain jobs for a batch, and says whether `ready` ran out. A job that needs more than that,
-- because this worker has no handler for it, its task is limited or it is a suspect, is moved to its task's line.

local function take_ready(batch, count)
  local ids = redis.call('LPOP', ready, count)
  if not ids then return true end
  local records, buried, crashed = call_with('HMGET', jobs, ids), lookup(tombstones, ids), lookup(crashes, ids)
  local moved, their_traits, marks, number = {}, {}, {}, nil

  for i, id in ipairs(ids) do
    if batch.bytes >= REPLY_BUDGET then
      push_front({ unpack(ids, i) })
      break
    end
    local record = records[i]
    local name = record and name_in(record)
    local rule = name and args.rules[name]
    if (buried[i] and bury(id)) or not record then
      batch.skipped = batch.skipped + 1
    elseif not name then
      fail_as_corrupt(batch, id)
    elseif not rule or rule.globalConcurrency or rule.rate or is_suspect(crashed[i]) then
      number = (number or draw('ranked', #ids)) + 1
      moved[#moved + 1], their_traits[#moved + 1] = id, make_trait(line_of(name), 0, number)
      push(marks, id, their_traits[#moved])
      batch.skipped, batch.bytes = batch.skipped + 1, batch.bytes + #record
    else
      take(batch, id, record)
    end
  end

  if #moved > 0 then
    call_with('HSET', traits, marks)
    join_lines(moved, their_traits)
  end
  return #ids < count and batch.bytes < REPLY_BUDGET
end
