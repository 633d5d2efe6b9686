-- Lets args.tokens expire in args.ttl milliseconds: the messages that they guard are acknowledged.

for _, token in ipairs(args.tokens) do redis.call('PEXPIRE', base .. 'token:' .. token, args.ttl, 'LT') end
return true
