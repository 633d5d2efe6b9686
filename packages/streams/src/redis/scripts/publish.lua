-- Appends entries to args.stream, and gives their ids.
-- args: call; entries, each { fields, maxlen, approximate, token }; tokenTtl
-- An entry with a token is added once, however often it is published while the token is remembered.

local function append(entry)
  if not entry.maxlen then return redis.call('XADD', args.stream, '*', unpack(entry.fields)) end
  return redis.call('XADD', args.stream, 'MAXLEN', entry.approximate and '~' or '=', entry.maxlen, '*', unpack(entry.fields))
end

return once(function()
  local ids = {}
  for i, entry in ipairs(args.entries) do
    local token = entry.token and base .. 'token:' .. entry.token
    ids[i] = token and redis.call('GET', token)
    if not ids[i] then
      ids[i] = append(entry)
      if token then redis.call('SET', token, ids[i], 'PX', args.tokenTtl) end
    end
  end
  hint(args.stream .. ':work')
  return ids
end)
