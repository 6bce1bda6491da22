-- One key's record as the rules see it. Nothing done to it reaches Redis until record/save.lua.
--
--   timeMs, blockedUntilMs   As in rules/record.ts, with NEVER and FOREVER for the infinities.
--   slots                    By id, five numbers: see algorithms/meter.ts.
--   headIds                  The ids whose slots go at the head, where the lean path looks. The rest go in sections.
--   lists                    By id, the series or holders that have been opened.
--   sections                 By name, the bytes of all else that it holds.
--   fields                   By name, the hash fields to write; `false` deletes one.
--   work                     Its batch's last stamp and periods, and its count of steps, which bounds a script's time.

--@include record/faults

-- Names and labels may be kilobytes long, and copying this much of them is a step too.
local BYTES_PER_STEP = 512

local function newRecord(key, work)
  return {
    key = key,
    work = work,
    timeMs = NEVER,
    blockedUntilMs = NEVER,
    keepUntilMs = NEVER,
    headIds = {},
    slots = {},
    lists = {},
    sections = {},
    fields = {},
    -- Whether it is a hash in Redis, and whether what Redis has is to be thrown away.
    isHash = false,
    isReplaced = false,
    isChanged = false,
    -- How many entries and holders that are no longer needed may be deleted when it is saved.
    sweepAllowance = 0,
  }
end

local function copyOf(original, depth)
  local copy = {}
  for name, value in pairs(original) do
    copy[name] = depth > 0 and type(value) == 'table' and copyOf(value, depth - 1) or value
  end
  return copy
end

-- A record like it, to change without effect.
local function copyRecord(record)
  local copy = copyOf(record, 2)
  copy.work = record.work
  return copy
end

local function countSteps(record, count)
  record.work.steps = record.work.steps + count
end

-- A number above 0 that no other charge on the record has had: each batch counts up from a random one.
local function newStamp(record)
  record.work.stamp = record.work.stamp + 1
  return record.work.stamp
end

-- Notes a write to its usage or block.
local function touch(record, nowMs)
  record.timeMs, record.isChanged = nowMs, true
end

local function endOf(durationMs, fromMs)
  return (durationMs == FOREVER or fromMs == FOREVER) and FOREVER or fromMs + durationMs
end

local function movedBack(untilMs, byMs)
  return untilMs == FOREVER and FOREVER or math.max(NEVER, untilMs - byMs)
end

local function countField(record, name, value)
  countSteps(record, 1 + (#name + (value and #value or 0)) / BYTES_PER_STEP)
end

local function readField(record, name)
  local value = record.fields[name]
  if value == nil then value = record.isHash and not record.isReplaced and redis.call('HGET', record.key, name) end
  countField(record, name, value)
  return value
end

local function writeField(record, name, value)
  countField(record, name, value)
  record.fields[name] = value
end

local NUMBER_SIZE = 8

-- Sections start with one, three or five numbers, and before them their sum, by which damage shows.
local function packNumbers(a, b, c, d, e)
  if e then return struct.pack('<dddddd', a + b + c + d + e, a, b, c, d, e) end
  if c then return struct.pack('<dddd', a + b + c, a, b, c) end
  return struct.pack('<dd', a, a)
end

local function unpackNumbers(bytes, count)
  expect(#bytes >= (1 + count) * NUMBER_SIZE)
  local sum, a, b, c, d, e = struct.unpack(count == 5 and '<dddddd' or count == 3 and '<dddd' or '<dd', bytes)
  expect(sum == (count == 5 and a + b + c + d + e or count == 3 and a + b + c or a))
  return a, b, c, d, e
end

local function bytesAfterNumbers(bytes, count)
  return string.sub(bytes, (1 + count) * NUMBER_SIZE + 1)
end

local function blankSlot()
  return { 0, 0, 0, 0, NEVER }
end

-- Carries a record's checksum on over one of its slots.
local function addSlot(sum, slot)
  return sum + slot[USED] + slot[AT] + slot[EXTRA] + slot[RUN] + slot[EMPTY_AT]
end
