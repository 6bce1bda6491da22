-- The entries of a series that are kept in hash fields, so that no call copies them.
--
-- Each whole block of 16, 256, ... entries also has a field, with its last time and its total cost, which a search
-- steps over. A block whose entries have all been refunded becomes a hole: its time is NEVER, and the fields below it
-- are gone, but for a stop in the place of its last entry. A cap stands for a clamp that was too big to write: no entry
-- before its number is later than its time.

--@include record/record

local RADIX = 16
-- A series of up to this many entries is given no holes, so that release 0.1.0 can read it all.
local MAX_DENSE_ENTRIES = 256
-- Refunded entries are deleted from a series' end while its batch has taken fewer steps than this.
local MAX_TRUNCATE_STEPS = 8000
local CAP_SIZE = 16
local CAPS_PER_STEP = 4

local function packEntry(timeMs, cost)
  return struct.pack('<dd', timeMs, cost)
end

local function unpackEntry(bytes, position)
  expect(bytes and position + ENTRY_SIZE - 1 <= #bytes)
  local timeMs, cost = struct.unpack('<dd', bytes, position)
  expect(cost >= 0 and cost % 1 == 0 and timeMs % 1 == 0)
  return timeMs, cost
end

-- Release 0.1.0 walks back an entry at a time, and replaces a record if one is missing. It halts at an entry that has
-- a cost and has expired.
local function packStop()
  return packEntry(NEVER, 1)
end

local function fieldOf(series, span, index)
  return struct.pack('<I4d', span, index) .. series.id
end

local function readArchived(record, series, span, index)
  local bytes = readField(record, fieldOf(series, span, index))
  local timeMs, cost = unpackEntry(bytes, 1)
  for position = 1, #series.caps, CAP_SIZE do
    local capMs, finish = unpackEntry(series.caps, position)
    if index + span <= finish and capMs < timeMs then timeMs = capMs end
    countSteps(record, 1 / CAPS_PER_STEP)
  end
  return timeMs, cost, bytes
end

-- Whether there is a field for the block, or for a hole that holds it.
local function isWholeBlock(series, span, start)
  return start >= series.first and start + span <= series.inlineFrom
end

local function widestSpanAt(series, index, maxSpan)
  local span = 1
  while span < maxSpan and index % (span * RADIX) == 0 and isWholeBlock(series, span * RADIX, index) do
    span = span * RADIX
  end
  return span
end

-- Writes a block's field from its parts.
local function summarize(record, series, span, start)
  local partSpan, lastMs, total = span / RADIX, NEVER, 0
  local isHole = series.finish - series.first > MAX_DENSE_ENTRIES
  for index = start, start + span - 1, partSpan do
    local timeMs, cost = readArchived(record, series, partSpan, index)
    lastMs, total = math.max(lastMs, timeMs), total + cost
    if cost > 0 or (partSpan > 1 and timeMs ~= NEVER) then isHole = false end
  end
  writeField(record, fieldOf(series, span, start), packEntry(isHole and NEVER or lastMs, total))
  if not isHole then return end
  for index = start, start + span - 1, partSpan do
    writeField(record, fieldOf(series, partSpan, index), false)
    if partSpan > 1 then writeField(record, fieldOf(series, 1, index + partSpan - 1), false) end
  end
  writeField(record, fieldOf(series, 1, start + span - 1), packStop())
end

-- Adds the entry that was the first inline one.
local function archive(record, series, bytes)
  writeField(record, fieldOf(series, 1, series.inlineFrom), bytes)
  series.inlineFrom, record.sweepAllowance = series.inlineFrom + 1, record.sweepAllowance + 2
  local span, finish = RADIX, series.inlineFrom
  while finish % span == 0 and isWholeBlock(series, span, finish - span) do
    summarize(record, series, span, finish - span)
    span = span * RADIX
  end
end

local function reduceArchived(record, series, index, amount)
  local span, start, isEmptied = 1, index, false
  repeat
    local timeMs, cost, bytes = readArchived(record, series, span, start)
    expect(cost >= amount)
    isEmptied = isEmptied or (span > 1 and cost == amount)
    if isEmptied then
      summarize(record, series, span, start)
    else
      local label = string.sub(bytes, ENTRY_SIZE + 1)
      writeField(record, fieldOf(series, span, start), packEntry(timeMs, cost - amount) .. label)
    end
    span = span * RADIX
    start = index - index % span
  until not isWholeBlock(series, span, start)
end

-- The start of the widest block around an entry that has no cost, or nothing if there is none.
local function emptyBlockAround(record, series, index)
  local span, emptyFrom = RADIX, nil
  while isWholeBlock(series, span, index - index % span) do
    local bytes = readField(record, fieldOf(series, span, index - index % span))
    if bytes and select(2, unpackEntry(bytes, 1)) > 0 then break end
    if bytes then emptyFrom = index - index % span end
    span = span * RADIX
  end
  return emptyFrom
end

-- Deletes an entry and the blocks that start with it. Returns the next that may have a field: in a hole, the stop.
local function deleteAt(record, series, index)
  writeField(record, fieldOf(series, 1, index), false)
  local span, stride = RADIX, 1
  while index % span == 0 and index + span <= series.inlineFrom do
    local name = fieldOf(series, span, index)
    if readField(record, name) == packEntry(NEVER, 0) then stride = span - 1 end
    writeField(record, name, false)
    span = span * RADIX
  end
  return index + stride
end

-- Keeps the caps that still apply to an entry before `finish`.
local function trimCaps(series, finish)
  local kept = ''
  for position = 1, #series.caps, CAP_SIZE do
    local capMs, capFinish = unpackEntry(series.caps, position)
    if capFinish > series.first then kept = kept .. packEntry(capMs, math.min(capFinish, finish)) end
  end
  series.caps = kept
end

-- Drops the entries from `finish` on. Fields that there is no time to delete are never read, and go with the key.
local function truncateArchive(record, series, finish)
  local index, span = finish, RADIX
  while index < series.inlineFrom and record.work.steps < MAX_TRUNCATE_STEPS do
    index = deleteAt(record, series, index)
  end
  while finish - finish % span + span <= series.inlineFrom do
    writeField(record, fieldOf(series, span, finish - finish % span), false)
    span = span * RADIX
  end
  series.inlineFrom = finish
  trimCaps(series, finish)
end

-- Deletes some of the entries that have been dropped.
local function sweepArchive(record, series)
  while series.deleted < series.first and record.sweepAllowance > 0 do
    series.deleted = math.min(series.first, deleteAt(record, series, series.deleted))
    record.sweepAllowance = record.sweepAllowance - 1
  end
  trimCaps(series, series.inlineFrom)
end

local function clampBlock(record, series, span, start, nowMs)
  local timeMs, cost, bytes = readArchived(record, series, span, start)
  if timeMs <= nowMs then return end
  writeField(record, fieldOf(series, span, start), packEntry(nowMs, cost) .. string.sub(bytes, ENTRY_SIZE + 1))
  if span == 1 then return end
  for index = start, start + span - 1, span / RADIX do clampBlock(record, series, span / RADIX, index, nowMs) end
end

local function clampArchive(record, series, nowMs)
  local index = series.first
  while index < series.inlineFrom do
    local span = widestSpanAt(series, index, FOREVER)
    clampBlock(record, series, span, index, nowMs)
    index = index + span
  end
end

-- The new cap covers every entry, so it stands in for those that are no earlier. Each read looks at all that are kept.
local function capArchive(series, nowMs)
  local size = #series.caps
  while size > 0 and unpackEntry(series.caps, size - CAP_SIZE + 1) >= nowMs do size = size - CAP_SIZE end
  series.caps = string.sub(series.caps, 1, size) .. packEntry(nowMs, series.inlineFrom)
end
