-- Stores jobs. ARGV goes on with id, record, id, record...
-- args: call; special, a map from the place (from 0) of each job that has a delay or its own id to { delay }
-- Gives { place, name } for each job whose id was already taken, with the name of the job that has it.

return once(function()
  local fields, due, taken = {}, {}, {}
  local plain = next(args.special) == nil
  for place = 0, (#ARGV - 1) / 2 - 1 do
    local id, record = ARGV[2 * place + 2], ARGV[2 * place + 3]
    local special = not plain and args.special[tostring(place)]
    if not special then
      fields[#fields + 1] = id
      fields[#fields + 1] = record
      due[#due + 1] = id
    elseif redis.call('HSETNX', jobs, id, record) == 0 then
      taken[#taken + 1] = { place, name_in(redis.call('HGET', jobs, id)) }
    elseif special.delay > 0 then
      schedule(id, special.delay)
    else
      due[#due + 1] = id
    end
  end
  call_with('HSET', jobs, fields)
  push_ready(due)
  return taken
end)
