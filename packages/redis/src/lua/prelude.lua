-- Starts every script. KEYS[1] is the prefix of all its keys, ARGV[1] its arguments as JSON, and what the script
-- returns goes back as JSON.

local base = KEYS[1]
local args = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local now_text = string.format('%d', now)

-- A whole number as text, which Redis 7.0 would be far slower to make.
local function integer(number) return number == 1 and '1' or string.format('%d', number) end

-- The bytes of payload after which a reply stops short.
local REPLY_BUDGET = 16 * 1024 * 1024

-- Runs a variadic command on a list that may be empty.
local function call_with(command, key, list)
  if #list == 0 then return {} end
  return redis.call(command, key, unpack(list))
end

-- A long text goes beside the JSON, which spares both sides from escaping it. Its place there stands in for it.
local attachments = {}
local function attach(text)
  if #text < 1024 or #attachments >= 4000 then return text end
  attachments[#attachments + 1] = text
  return #attachments - 1
end

-- HSET for a hash whose fields come and go in batches. Redis keeps a small hash as a list, which it would search
-- for each of them, unless it has ever held a long field.
local LONG_FIELD = string.rep('\0', 65)
local function set_fields(key, fields)
  if #fields < 32 then return call_with('HSET', key, fields) end
  redis.call('HSET', key, LONG_FIELD, '', unpack(fields))
  redis.call('HDEL', key, LONG_FIELD)
end

-- HMGET and HDEL for a hash that is usually absent, at no cost for each id when it is.
local function lookup(key, ids)
  return #ids > 0 and redis.call('EXISTS', key) == 1 and redis.call('HMGET', key, unpack(ids)) or {}
end

local function forget(key, ids)
  if redis.call('EXISTS', key) == 1 then call_with('HDEL', key, ids) end
end

local function push(list, first, second)
  local length = #list
  list[length + 1], list[length + 2] = first, second
end

local function members_of(key, candidates)
  return #candidates > 0 and redis.call('EXISTS', key) == 1 and redis.call('SMISMEMBER', key, unpack(candidates)) or {}
end

-- Adds `step` to a hash's counter for each of `fields`, and drops those that reach 0. A minus sign on a counter is
-- a mark, which this takes off. Gives the distinct fields, and those of them that were marked.
local function count_up(key, fields, step)
  local changes, distinct, marked, kept, gone = {}, {}, {}, {}, {}
  for _, field in ipairs(fields) do
    if not changes[field] then distinct[#distinct + 1] = field end
    changes[field] = (changes[field] or 0) + step
  end
  for i, before in ipairs(call_with('HMGET', key, distinct)) do
    local field, count = distinct[i], before == '1' and 1 or tonumber(before or 0)
    if count < 0 then marked[#marked + 1], count = field, -count end
    count = count + changes[field]
    if count > 0 then push(kept, field, integer(count)) else gone[#gone + 1] = field end
  end
  set_fields(key, kept)
  call_with('HDEL', key, gone)
  return distinct, marked
end

-- An error does not undo a script's writes, and would come again at every try. So what is stored about one item is
-- read through these, which make do with a value that is corrupt or missing.
local function count_in(text) return tonumber(string.match(text or '', '^%d+$') or 0) end

local function increment(key, field)
  local count = count_in(redis.call('HGET', key, field)) + 1
  redis.call('HSET', key, field, count)
  return count
end

local function table_in(text, decode)
  local read, value = pcall(decode or cjson.decode, text)
  return read and type(value) == 'table' and value or {}
end

-- Only a hint, so a user who may not publish loses nothing but speed.
local function hint(channel, message)
  redis.pcall('SPUBLISH', channel, message or '')
end

-- Milliseconds until the first member of a sorted set of times is due, or nil if it is empty.
local function due_in(key)
  local first = redis.call('ZRANGE', key, '0', '0', 'WITHSCORES')[2]
  return first and math.max(0, first - now)
end

local function due_members(key, most)
  return redis.call('ZRANGE', key, '-inf', now_text, 'BYSCORE', 'LIMIT', '0', most)
end

-- Runs `write` unless args.call has already run, in which case it gives the first reply. A second value of true
-- from `write` says that it changed nothing, and so needs no receipt.
local function once(write)
  local key = base .. 'receipt:' .. args.call.line
  local number, first = string.match(redis.call('GET', key) or '', '^(%d+) (.*)$')
  number = tonumber(number) or 0
  if number == args.call.number then return cjson.decode(first) end
  if number > args.call.number then error('a later call has overtaken this one') end
  local reply, unchanged = write()
  if not unchanged then
    redis.call('SET', key, integer(args.call.number) .. ' ' .. cjson.encode(reply), 'PX', args.call.keep)
  end
  return reply
end
