-- Charges in time order, numbered from 0 for as long as the series lives.
--
-- Entries from `inlineFrom` on are in the record itself. Older ones, and all of a log's, are in its hash fields: see
-- record/archive.lua. Entries before `first` are dropped, and `finish` is the number that the next will have.

--@include record/record
--@include record/archive

-- Clamping rewrites entries while its batch has taken fewer steps than this, and from then on leaves a cap.
local MAX_CLAMP_STEPS = 2048

local function seriesOf(record, id)
  if record.lists[id] then return record.lists[id] end
  local contents, deleted, first, inlineFrom, inline = record.sections['list:' .. id], 0, 0, 0, ''
  if contents then
    deleted, first, inlineFrom = unpackNumbers(contents, 3)
    inline = bytesAfterNumbers(contents, 3)
    expect(#inline % ENTRY_SIZE == 0)
  end
  record.lists[id] = {
    id = id,
    deleted = deleted,
    first = first,
    inlineFrom = inlineFrom,
    finish = inlineFrom + #inline / ENTRY_SIZE,
    inline = inline,
    caps = record.sections['caps:' .. id] or '',
  }
  return record.lists[id]
end

-- The last time and the cost of `span` entries from `index`, and the bytes of an archived one.
local function readEntries(record, series, span, index)
  if index < series.inlineFrom then return readArchived(record, series, span, index) end
  return unpackEntry(series.inline, (index - series.inlineFrom) * ENTRY_SIZE + 1)
end

local function spliceInline(series, index, count, bytes)
  local offset = (index - series.inlineFrom) * ENTRY_SIZE
  series.inline = string.sub(series.inline, 1, offset) .. bytes
    .. string.sub(series.inline, offset + count * ENTRY_SIZE + 1)
end

-- The first entry that is later than `afterMs` and by whose end `cost` has been charged: its number, the cost before
-- it, and its time, which is nil if there is none.
local function seek(record, series, afterMs, cost)
  local index, before, maxSpan = series.first, 0, FOREVER
  while index < series.finish do
    local span = widestSpanAt(series, index, maxSpan)
    local timeMs, spanCost = readEntries(record, series, span, index)
    if timeMs <= afterMs or before + spanCost < cost then
      index, before = index + span, before + spanCost
    elseif span > 1 then
      maxSpan = span / RADIX
    else
      return index, before, timeMs
    end
  end
  return index, before
end

local function appendSlice(record, series, timeMs, cost)
  series.inline, series.finish = series.inline .. packEntry(timeMs, cost), series.finish + 1
  if #series.inline <= MAX_INLINE_ENTRIES * ENTRY_SIZE then return end
  local oldest = string.sub(series.inline, 1, ENTRY_SIZE)
  series.inline = string.sub(series.inline, ENTRY_SIZE + 1)
  archive(record, series, oldest)
end

local function appendLogEntry(record, series, timeMs, cost, label)
  series.finish = series.finish + 1
  archive(record, series, packEntry(timeMs, cost) .. (label or ''))
end

-- Takes `amount` out of one entry.
local function reduce(record, series, index, amount)
  if index < series.inlineFrom then return reduceArchived(record, series, index, amount) end
  local timeMs, cost = readEntries(record, series, 1, index)
  spliceInline(series, index, 1, packEntry(timeMs, cost - amount))
end

local function dropBefore(series, index)
  series.first = index
  if index <= series.inlineFrom then return end
  spliceInline(series, series.inlineFrom, index - series.inlineFrom, '')
  -- Entries that were only ever inline leave nothing to delete.
  if series.deleted == series.inlineFrom then series.deleted = index end
  series.inlineFrom = index
end

local function dropFrom(record, series, index)
  if index < series.inlineFrom then
    series.inline = ''
    truncateArchive(record, series, index)
  else
    spliceInline(series, index, series.finish - index, '')
  end
  series.finish = index
end

local function dropAll(series)
  dropBefore(series, series.finish)
  -- Only here may numbering start again: while a run lasts, permits know their entries by number.
  if series.deleted < series.finish then return end
  series.deleted, series.first, series.inlineFrom, series.finish, series.caps = 0, 0, 0, 0, ''
end

-- Moves every later entry back to `nowMs`.
local function clampTimes(record, series, nowMs)
  local from = seek(record, series, nowMs, 0)
  if from < series.inlineFrom then
    local isFew = record.work.steps + 2 * (series.inlineFrom - from) <= MAX_CLAMP_STEPS
    if isFew then clampArchive(record, series, nowMs) else capArchive(series, nowMs) end
  end
  for index = math.max(from, series.inlineFrom), series.finish - 1 do
    local _, cost = readEntries(record, series, 1, index)
    spliceInline(series, index, 1, packEntry(nowMs, cost))
  end
end

-- Puts it back in its sections. Says whether nothing of it is left.
local function closeSeries(record, series)
  sweepArchive(record, series)
  local isEmpty = series.finish == 0
  record.sections['list:' .. series.id] =
    not isEmpty and packNumbers(series.deleted, series.first, series.inlineFrom) .. series.inline or nil
  record.sections['caps:' .. series.id] = series.caps ~= '' and series.caps or nil
  return isEmpty
end
