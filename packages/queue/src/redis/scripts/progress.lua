-- Stores each of args.reports, { id, token, value }, whose claim by args.worker still stands.

local ids = {}
for _, report in ipairs(args.reports) do
  if token_in(redis.call('HGET', held_by(args.worker), report.id)) == report.token then
    redis.call('HSET', progress, report.id, report.value)
    ids[#ids + 1] = report.id
  end
end
tell_watchers(ids)
return true
