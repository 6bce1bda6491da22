-- Who holds a concurrency limit's places, and when each lease lapses.
--
-- The first few are inline in the record: pairs of a lapse time and an id, the earliest first. The rest are in a tree
-- of hash fields, so that no call copies them all: see record/tree.lua. The tree's times are `shiftMs` ahead, which
-- lets a clamp move them all at once.

--@include record/record
--@include record/tree

local HOLDER_SIZE = 16
local MAX_INLINE_HOLDERS = 64
-- Taking one out of the tree is as much work as deleting this many entries of a series.
local SWEEPS_PER_HOLDER = 8

local function holdersOf(record, id, slot)
  if record.lists[id] then return record.lists[id] end
  local inline = slot[USED] > 0 and record.sections['held:' .. id] or ''
  expect(#inline == slot[USED] * HOLDER_SIZE)
  local contents, shiftMs, earliestMs, nodeCount, root = record.sections['tree:' .. id], 0, FOREVER, 0, ''
  if contents then
    shiftMs, earliestMs, nodeCount = unpackNumbers(contents, 3)
    root = bytesAfterNumbers(contents, 3)
  end
  -- No holder in the tree lapses before `earliestMs`, so most calls need not look for those that have.
  record.lists[id] =
    { id = id, inline = inline, root = root, nodeCount = nodeCount, shiftMs = shiftMs, earliestMs = earliestMs }
  return record.lists[id]
end

local function inlineCountOf(holders)
  return #holders.inline / HOLDER_SIZE
end

local function inlineLapseAt(holders, index)
  return (struct.unpack('<d', holders.inline, index * HOLDER_SIZE + 1))
end

-- How many inline holders lapse by `timeMs`.
local function inlineCountBy(holders, timeMs)
  local low, high = 0, inlineCountOf(holders)
  -- Most often it is none of them.
  local probe = low
  while low < high do
    if inlineLapseAt(holders, probe) <= timeMs then low = probe + 1 else high = probe end
    probe = math.floor((low + high) / 2)
  end
  return low
end

local function spliceInline(record, holders, index, count, bytes)
  local inline, offset = holders.inline, index * HOLDER_SIZE
  holders.inline = string.sub(inline, 1, offset) .. bytes .. string.sub(inline, offset + count * HOLDER_SIZE + 1)
  -- Release 0.1.0 kept any number inline.
  countSteps(record, inlineCountOf(holders) / MAX_INLINE_HOLDERS)
end

local function dropLapsedInline(record, holders, nowMs)
  local count = inlineCountBy(holders, nowMs)
  if count > 0 then spliceInline(record, holders, 0, count, '') end
end

local function lastLapseOf(holders)
  local lapseMs = holders.inline ~= '' and inlineLapseAt(holders, inlineCountOf(holders) - 1) or NEVER
  if holders.root ~= '' then lapseMs = math.max(lapseMs, lastTimeIn(holders) - holders.shiftMs) end
  expect(lapseMs >= NEVER and lapseMs < MAX_SPAN_MS and lapseMs % 1 == 0)
  return lapseMs
end

local function liveCountOf(record, holders, nowMs)
  local count, treeMs = inlineCountOf(holders) - inlineCountBy(holders, nowMs), nowMs + holders.shiftMs
  if holders.root == '' then return count end
  return count + sizeOfTree(holders) - (holders.earliestMs > treeMs and 0 or countInTreeBy(record, holders, treeMs))
end

local function addHolder(record, holders, id, lapseMs, nowMs)
  dropLapsedInline(record, holders, nowMs)
  if inlineCountOf(holders) < MAX_INLINE_HOLDERS then
    local index = lapseMs >= lastLapseOf(holders) and inlineCountOf(holders) or inlineCountBy(holders, lapseMs)
    return spliceInline(record, holders, index, 0, struct.pack('<dd', lapseMs, id))
  end
  addToTree(record, holders, lapseMs + holders.shiftMs, id)
  holders.earliestMs = math.min(holders.earliestMs, lapseMs + holders.shiftMs)
  record.sweepAllowance = record.sweepAllowance + 2 * SWEEPS_PER_HOLDER
end

-- Says whether it held a place. One that has lapsed is left, since a clock a little behind would still count it.
local function removeHolder(record, holders, id, nowMs)
  local treeMs = timeInTree(record, holders, id)
  if treeMs then
    if treeMs <= nowMs + holders.shiftMs then return false end
    removeFromTree(record, holders, treeMs, id)
    return true
  end
  local idBytes, position = struct.pack('<d', id), 0
  repeat
    position = string.find(holders.inline, idBytes, position + 1, true)
  until not position or position % HOLDER_SIZE == NUMBER_SIZE + 1
  local index = position and math.floor(position / HOLDER_SIZE)
  if not index or inlineLapseAt(holders, index) <= nowMs then return false end
  spliceInline(record, holders, index, 1, '')
  return true
end

-- Moves every lease back to `nowMs` from `writtenMs`, with the time that it had left.
local function shiftHolders(holders, writtenMs, nowMs)
  local kept = {}
  for index = inlineCountBy(holders, writtenMs), inlineCountOf(holders) - 1 do
    local lapseMs, id = struct.unpack('<dd', holders.inline, index * HOLDER_SIZE + 1)
    kept[#kept + 1] = struct.pack('<dd', lapseMs - (writtenMs - nowMs), id)
  end
  holders.inline, holders.shiftMs = table.concat(kept), holders.shiftMs + writtenMs - nowMs
end

-- Drops some that have lapsed, and puts the rest back in their sections. Says whether none is left.
local function closeHolders(record, holders, nowMs)
  dropLapsedInline(record, holders, nowMs)
  local treeMs = nowMs + holders.shiftMs
  while holders.root ~= '' and holders.earliestMs <= treeMs and record.sweepAllowance > 0 do
    local id
    holders.earliestMs, id = firstInTree(record, holders)
    if holders.earliestMs <= treeMs then removeFromTree(record, holders, holders.earliestMs, id) end
    record.sweepAllowance = record.sweepAllowance - SWEEPS_PER_HOLDER
  end
  record.sections['held:' .. holders.id] = holders.inline ~= '' and holders.inline or nil
  record.sections['tree:' .. holders.id] =
    holders.root ~= '' and packNumbers(holders.shiftMs, holders.earliestMs, holders.nodeCount) .. holders.root or nil
  return holders.inline == '' and holders.root == ''
end
