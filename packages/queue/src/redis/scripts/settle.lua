-- Applies each settlement whose claim still stands. Gives { place, loss } for the others, and whether other work was
-- waiting for a lease that has ended.

local function was_cancelled(worker, id)
  return redis.call('HEXISTS', draining_at(worker), id) == 1 or status_of(id) == 'cancelled'
end

local function retry(settlement, rules)
  local id = settlement.id
  if #unless_overdue({ id }) == 0 then return end
  redis.call('HDEL', crashes, id)
  schedule({ now + settlement.delay, id })
  local trait = redis.call('HGET', traits, id)
  if not trait then return end
  local name, key = split_line(select(2, read_trait(trait)))
  if key ~= '' and rules[name] and rules[name].ordered then join_lines({ id }, { trait }) end
end

-- `settled` has the ids, tokens and values by column, and `others`, by place, the settlements that did not complete.
local function settle(worker, settled, rules)
  if #settled.ids == 0 then return {} end
  local entries, any_others = call_with('HMGET', held_by(worker), settled.ids), next(settled.others)
  local refused, standing, completed, results, released, failures, seen = {}, {}, {}, {}, {}, {}, {}
  local leased, capped = {}, false
  for i, id in ipairs(settled.ids) do
    local token, line, name = entries[i], nil, nil
    if token ~= settled.tokens[i] then token, line, name = read_hold(token) end
    if token ~= settled.tokens[i] or seen[id] then
      refused[#refused + 1] = { i - 1, was_cancelled(worker, id) and 'cancelled' or 'released' }
      end_draining(worker, id)
    else
      local other = any_others and settled.others[string.format('%d', i)]
      standing[i - #refused], seen[id] = id, true
      if line then
        push(leased, line, name)
        capped = capped or not rules[name] or rules[name].globalConcurrency ~= nil
      end
      if not other then
        local place = #completed + 1
        completed[place], results[place] = id, settled.values[i]
      elseif other.to == 'released' then
        released[#released + 1] = id
      else
        failures[#failures + 1] = other
      end
    end
  end

  call_with('HDEL', held_by(worker), standing)
  local freed = end_leases(leased) or capped
  finish('completed', completed, results)
  hand_back(released)
  for _, failure in ipairs(failures) do
    record_failure(failure.id, failure.attempt, failure.value)
    if failure.to == 'failed' then finish('failed', { failure.id }, { failure.value }) else retry(failure, rules) end
  end
  return refused, freed
end
