-- The worker's one call: settles what has ended, then claims.
-- args: call, worker, names, settlements, want, takesSuspect, suspectAfter

local records
local reply = once(function()
  local refused = settle(args.worker, args.settlements)
  -- Nobody would take back the claims of a worker that is not registered. Its next beat mends that.
  local batch = args.want > 0 and is_registered(args.worker) and claim() or { ids = {} }
  -- The receipt does without the records, which a resend can read again.
  records, batch.records, batch.refused = batch.records, nil, refused
  return batch, #args.settlements == 0 and #batch.ids == 0
end)

reply.records = records or call_with('HMGET', jobs, reply.ids)
reply.failures = lookup(attempts, reply.ids)
return reply
