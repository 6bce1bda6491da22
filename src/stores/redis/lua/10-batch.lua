-- The state of a batch. Nothing is written to Redis until every operation has run.

local pack, unpackBytes, floor, unpack = struct.pack, struct.unpack, math.floor, unpack
local MAGIC = '\255HG\1'

local batch = cjson.decode(ARGV[1])
local stamp, plans, calls, ops = batch[7], batch[8], batch[9], batch[10]

-- By key index. Index 1 is the receipt's.
local keys, values
local records, changed, states
-- 'hash', or 'other' for a type that is never ours; 'newer' or 'corrupt' once a value has been found to be so.
local types, faults = {}, {}

local hasClock = ops[1][1] == OP_CLOCK
-- By Redis's clock, unless it refuses to tell, and by the one that decides.
local redisNow, now
-- The index of the key being worked on, which any error is blamed on.
local current
-- An error from Redis itself, which is not a record's fault.
local redisError
local reply, replyLength

-- Works out what depends only on a list of limits. `prefix` names its slots, and starts a record that has just those.
local function compile(limits)
  local prefix, numbers = MAGIC, 'dddd'
  for i = 1, #limits do
    prefix, numbers = prefix .. limits[i][ID] .. ' ', numbers .. 'ddddd'
  end
  prefix = prefix .. ';'
  local start = string.format('<I4c%d', #prefix)
  return {
    limits = limits,
    prefix = prefix,
    format = start .. numbers,
    -- The head as far as the end of the first slot.
    leadFormat = start .. 'ddddddddd',
    checksumOffset = string.format('%d', 20 + #prefix),
    -- From the checksum to the end of the head.
    patchFormat = #limits > 1 and '<' .. string.sub(numbers, 3),
    headSize = 4 + #prefix + 8 * #numbers,
  }
end

-- A TTL runs past the usage by an eighth and this much, so that most writes need not renew it.
local SLACK_MS = 5000
-- A user's clock may stand still while Redis's runs.
local SLACK_WITH_CLOCK_MS = 60000

local function ttlFor(life)
  return (life > 0 and floor(life * 9 / 8) or 0) + MAX_SKEW_MS + (hasClock and SLACK_WITH_CLOCK_MS or SLACK_MS)
end
