-- Applies each settlement whose claim still stands, and gives { place, loss } for the others.

local function loss_of(id)
  local ending = redis.call('HGET', ended, id)
  return ending and read_ending(ending) == 'cancelled' and 'cancelled' or 'released'
end

local function settle(worker, settlements)
  local ids, refused = {}, {}
  for i, settlement in ipairs(settlements) do ids[i] = settlement.id end
  local tokens = call_with('HMGET', held_by(worker), ids)

  local standing, completed, results, released, seen = {}, {}, {}, {}, {}
  for i, settlement in ipairs(settlements) do
    local id, to = settlement.id, settlement.to
    if tonumber(tokens[i]) ~= settlement.token or seen[id] then
      refused[#refused + 1] = { i - 1, loss_of(id) }
    else
      seen[id] = true
      standing[#standing + 1] = id
      if to == 'completed' then
        completed[#completed + 1] = id
        results[#completed] = settlement.value
      elseif to == 'released' then
        released[#released + 1] = id
      else
        redis.call('HSET', attempts, id, settlement.attempt)
        if to == 'failed' then
          finish('failed', { id }, { settlement.value })
        else
          redis.call('HDEL', crashes, id)
          schedule(id, settlement.delay)
        end
      end
    end
  end

  call_with('HDEL', held_by(worker), standing)
  finish('completed', completed, results)
  if #released > 0 then
    push_front(ready, released)
    wake_workers()
  end
  return refused
end
