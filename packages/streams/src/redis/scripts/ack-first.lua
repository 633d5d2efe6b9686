-- Acknowledges each of args.claims before its handler runs, and says which still stood. Each stays a claim, so that
-- its key stays taken.

local stood = {}
for i, claim in ipairs(args.claims) do
  stood[i] = holds(args.worker, claim)
  if stood[i] then
    redis.call('XACK', args.stream, args.group, claim.id)
    redis.call('HSET', held_by(args.worker), claim.id, claim.token)
    drop_copy(claim.id)
  end
end
return stood
