-- For each of args.ids, with the key at its place in args.keys, gives what `idempotent` is to do with the message:
-- 'go', 'done', or 'busy' if a copy is in flight. With args.tokens, the claims are checked and such a message is
-- deferred: one whose claim is gone then gets 'released'.

-- The holder's exit makes its followers due. This is only the poll beneath that.
local RECHECK_AFTER = 5000

local function defer(id, holder)
  local kept, key = set_aside(args.worker, { id = id })
  if kept then
    put_back(id, key, RECHECK_AFTER)
    redis.call('SADD', followers_of(holder), id)
    redis.call('HSET', followed, holder, 1)
  end
  return 'released'
end

local done, holders = redis.call('MGET', unpack(args.keys)), lookup(locks, args.keys)
local verdicts, new_holders, fields = {}, {}, {}
for i, id in ipairs(args.ids) do
  local key = args.keys[i]
  local holder = new_holders[key] or holders[i] or id
  if args.tokens and not holds(args.worker, { id = id, token = args.tokens[i] }) then
    verdicts[i] = 'released'
  elseif done[i] then
    verdicts[i] = 'done'
  elseif holder ~= id and is_held(holder) then
    verdicts[i] = args.tokens and defer(id, holder) or 'busy'
  else
    verdicts[i], new_holders[key] = 'go', id
    push(fields, key, id)
  end
end
call_with('HSET', locks, fields)
return verdicts
