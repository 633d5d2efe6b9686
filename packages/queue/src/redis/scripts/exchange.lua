-- The worker's one call: settles what has ended, then claims.
-- args: call, worker, rules, limits, settled, want, free, takesSuspect, suspectAfter

local records
local reply = once(function()
  local refused, freed = settle(args.worker, args.settled, args.rules)
  -- Nobody would take back the claims of a worker that is not registered. Its next beat mends that.
  local claims = args.want > 0 and is_registered(args.worker)
  local batch = claims and claim() or new_batch()
  local made_room = freed or (args.limits.globalConcurrency and #args.settled.ids > 0)
  if made_room and (not claims or batch.dueIn == 0) then wake_workers() end
  -- The receipt does without the records, which a resend can read again.
  records, batch.records, batch.holds, batch.refused = batch.records, nil, nil, refused
  return batch, #args.settled.ids == 0 and #batch.ids == 0
end)

reply.records = records or call_with('HMGET', jobs, reply.ids)
for i, record in ipairs(reply.records) do reply.records[i] = record and attach(record) end
-- By the time of a resend, the worker may have been taken for dead and its jobs given to another.
for i, entry in ipairs(records and {} or call_with('HMGET', held_by(args.worker), reply.ids)) do
  if token_in(entry) ~= args.call.number then reply.records[i] = false end
end
reply.failures = lookup(attempts, reply.ids)
return reply
