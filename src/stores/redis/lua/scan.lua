-- One step of SCAN over a limiter's records. It is a script so that every client and proxy routes it by a key.
--
-- KEYS[1]  A name in the slot whose server is wanted. It is never written.
-- ARGV[1]  'cluster' if the client is a Cluster's.
-- ARGV[2]  The cursor. With none, nothing is scanned.
-- ARGV[3]  A pattern for what follows the store's prefix in a record's name.
-- ARGV[4]  How many keys to look at.
--
-- The reply is the server's id; while the slot migrates to it, how many masters have slots; the next cursor; and the
-- names from their tags on, with spaces between. Each starts with a letter and is ASCII, so that no client takes it for
-- a number or fails to decode it.

-- Empty if the user may not run the command.
local function fieldOf(pattern, ...)
  local text = redis.pcall(...)
  return type(text) == 'string' and string.match(text, pattern) or ''
end

local function escaped(byte)
  return string.format('%%%02x', string.byte(byte))
end

local topology, cursor, pattern, count = unpack(ARGV)
local serverId = fieldOf('run_id:(%w*[1-9a-f]%w*)', 'INFO', 'server')
-- Only a migration makes a Cluster refuse two absent keys of one slot.
local isMigrating = topology == 'cluster' and type(redis.pcall('EXISTS', KEYS[1], KEYS[1] .. ':')) == 'table'
local masterCount = isMigrating and '0' .. fieldOf('cluster_size:(%d+)', 'CLUSTER', 'INFO') or ''
if not cursor then return { 's' .. serverId, 'm' .. masterCount } end

-- The client's prefix and the store's, neither of which holds a brace.
local prefix = string.match(KEYS[1], '^[^{]*')
local literalPrefix = string.gsub(prefix, '[%[%]*?\\]', '\\%0')
local nextCursor, names = unpack(redis.call('SCAN', cursor, 'MATCH', literalPrefix .. pattern, 'COUNT', count))
for index, name in ipairs(names) do names[index] = string.gsub(string.sub(name, #prefix + 1), '[^!-$&-~]', escaped) end
return { 's' .. serverId, 'm' .. masterCount, 'c' .. nextCursor, 'n' .. table.concat(names, ' ') }
