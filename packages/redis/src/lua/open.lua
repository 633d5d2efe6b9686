-- Reads the format of the data under `base`, stamping it with ours if there is none, and how the server is set.
-- args: format, oldestReader

local meta = base .. 'meta'
if redis.call('EXISTS', meta) == 0 then
  redis.call('HSET', meta, 'format', args.format, 'oldestReader', args.oldestReader)
end

-- A user who may not run INFO goes without these checks.
local function setting(section, name)
  local info = redis.pcall('INFO', section)
  return type(info) == 'string' and string.match(info, '\n' .. name .. ':([^\r]*)') or nil
end

return {
  oldestReader = tonumber(redis.call('HGET', meta, 'oldestReader')),
  version = setting('server', 'redis_version'),
  appendOnly = setting('persistence', 'aof_enabled'),
  maxMemory = setting('memory', 'maxmemory'),
  evictionPolicy = setting('memory', 'maxmemory_policy'),
}
