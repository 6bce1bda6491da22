-- One step of SCAN over a limiter's records. It is a script so that every client and proxy routes it by a key.
--
-- KEYS[1]  A name in the shard whose server is wanted. It is never read.
-- ARGV[1]  The cursor. With none, the reply is the server's id alone.
-- ARGV[2]  A pattern for what follows the store's prefix in a record's name.
-- ARGV[3]  How many keys to look at.
--
-- The reply is the server's id, the next cursor, and the names from their tags on, with spaces between. Each of the
-- three starts with a letter and is ASCII, so that no client takes it for a number or fails to decode it.

local info = redis.pcall('INFO', 'server')
local serverId = 's' .. (type(info) == 'string' and string.match(info, 'run_id:(%w*[1-9a-f]%w*)') or '')
local cursor, pattern, count = ARGV[1], ARGV[2], ARGV[3]
if not cursor then return { serverId } end

-- The client's prefix and the store's, neither of which holds a brace.
local prefix = string.match(KEYS[1], '^[^{]*')
local literalPrefix = string.gsub(prefix, '[%[%]*?\\]', '\\%0')
local nextCursor, names = unpack(redis.call('SCAN', cursor, 'MATCH', literalPrefix .. pattern, 'COUNT', count))

local function escaped(byte)
  return string.format('%%%02x', string.byte(byte))
end
for index, name in ipairs(names) do names[index] = string.gsub(string.sub(name, #prefix + 1), '[^!-$&-~]', escaped) end
return { serverId, 'c' .. nextCursor, 'n' .. table.concat(names, ' ') }
