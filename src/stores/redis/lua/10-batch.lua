-- The state of a batch. Nothing is written to Redis until every operation has run.

local pack, unpackBytes, floor, unpack = struct.pack, struct.unpack, math.floor, unpack
local MAGIC = '\255HG\1'

local batch = cjson.decode(ARGV[1])
local stamp, plans, calls, ops = batch[7], batch[8], batch[9], batch[10]

-- By key index. Index 1 is the receipt's.
local keys, values
local records, changed, states = {}, {}, {}
-- 'hash', or 'other' for a type that is never ours; 'newer' or 'corrupt' once a value has been found to be so.
local types, faults = {}, {}

local now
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
  return {
    limits = limits,
    prefix = prefix,
    format = '<I4c' .. #prefix .. numbers,
    headSize = 4 + #prefix + 8 * #numbers,
  }
end

local function checksumOf(record, lastSlot)
  local sum = record[KEEP_UNTIL] + record[BLOCKED_UNTIL] + record[TIME]
  for slot = FIRST_SLOT, lastSlot, SLOT_WIDTH do
    sum = sum + record[slot] + record[slot + AT] + record[slot + EXTRA] + record[slot + RUN] + record[slot + EMPTY_AT]
  end
  return sum
end

local function blankRecord(plan)
  local record = { plan, plan.prefix, 0, NEVER, NEVER, NEVER, 0, 0, 0, 0, NEVER }
  for slot = FIRST_SLOT + SLOT_WIDTH, TIME + SLOT_WIDTH * #plan.limits, SLOT_WIDTH do
    record[slot], record[slot + AT], record[slot + EXTRA], record[slot + RUN], record[slot + EMPTY_AT] = 0, 0, 0, 0, NEVER
  end
  return record
end
