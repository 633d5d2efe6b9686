-- Lets args.tokens expire in args.ttl milliseconds.

for _, token in ipairs(args.tokens) do redis.call('PEXPIRE', base .. 'token:' .. token, args.ttl, 'LT') end
return true
