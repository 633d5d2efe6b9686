-- Appends entries to the stream. Gives { ids, duplicates }, the latter as places from 0.
-- args: call; extras, for each entry false or { size, maxlen, approximate, token, tokenTtl, delay, runAt }
-- ARGV goes on with each entry's `size` fields and values, or with just its data if it has no extras.
-- An entry with a token is added once, however often it is published while the token is remembered.

local function store(entry, ...)
  local due_at = entry.runAt or now + (entry.delay or 0)
  if due_at <= now then return append(entry, ...) end
  local number = string.format('delayed-%016d', redis.call('HINCRBY', args.home .. 'counts', 'delayed', 1))
  redis.call('HSET', postponed, number, cmsgpack.pack({ fields = { ... }, maxlen = entry.maxlen, approximate = entry.approximate }))
  redis.call('ZADD', delayed, due_at, number)
  return number
end

return once(function()
  release_delayed()
  local ids, duplicates, at = {}, {}, 2
  while at <= #ARGV do
    local place = #ids + 1
    local entry = args.extras[place]
    if not entry then
      ids[place], at = redis.call('XADD', args.stream, '*', 'data', ARGV[at]), at + 1
    else
      local token = entry.token and args.home .. 'token:' .. entry.token
      local original = token and redis.call('GET', token)
      ids[place] = original or store(entry, unpack(ARGV, at, at + entry.size - 1))
      if original then
        duplicates[#duplicates + 1] = place - 1
      elseif token then
        redis.call('SET', token, ids[place], 'PX', entry.tokenTtl)
      end
      at = at + entry.size
    end
  end
  wake_workers()
  return { ids = ids, duplicates = duplicates }
end)
