-- Charges in time order, as in algorithms/series.ts.
--
-- The newest are inline in the record. Older ones, and all of a log's, are hash fields, so that no call copies them.
-- Each whole block of 16, 256, ... such entries has a field with its last time and its total, which a search steps
-- over.

local RADIX = 16
-- Dropped entries are deleted a few at a time, so that no call pays for a burst.
local DELETES_PER_SAVE = 64

local series
local function useSeries()
  if series then return series end
  series = {}
  local sections, sub = useSections(), string.sub

  -- Entries before `first` are dropped, and those before `deleted` are gone from the hash.
  function series.open(id)
    local state = sections.state()
    local bytes, deleted, first, inlineFrom = state.sections['list:' .. id], 0, 0, 0
    if bytes then deleted, first, inlineFrom = sections.numbers(bytes, 3) end
    local inline = bytes and sub(bytes, 33) or ''
    return {
      id = id,
      state = state,
      deleted = deleted,
      first = first,
      inlineFrom = inlineFrom,
      inline = inline,
      finish = inlineFrom + #inline / ENTRY_SIZE,
    }
  end

  local function fieldName(list, span, index)
    return pack('<I4d', span, index) .. list.id
  end

  -- The last time and the cost of `span` entries from `index`, and a single entry's label.
  local function read(list, span, index)
    if index >= list.inlineFrom then
      local time, cost = unpackBytes('<dd', list.inline, (index - list.inlineFrom) * ENTRY_SIZE + 1)
      return time, cost, ''
    end
    local bytes = sections.field(fieldName(list, span, index))
    local time, cost = unpackBytes('<dd', bytes)
    return time, cost, sub(bytes, ENTRY_SIZE + 1)
  end
  series.read = read

  local function delete(list, index)
    local span = 1
    repeat
      list.state.fields[fieldName(list, span, index)] = false
      span = span * RADIX
    until index % span ~= 0 or span > list.finish
  end

  function series.save(list, deleteCount)
    local deletedAfter = math.min(list.first, list.deleted + (deleteCount or DELETES_PER_SAVE))
    for index = list.deleted, deletedAfter - 1 do delete(list, index) end
    list.deleted = deletedAfter
    list.state.sections['list:' .. list.id] =
      sections.packNumbers(deletedAfter, list.first, list.inlineFrom) .. list.inline
  end

  local function archive(list, bytes)
    local fields, finish = list.state.fields, list.inlineFrom + 1
    fields[fieldName(list, 1, list.inlineFrom)] = bytes
    list.inlineFrom = finish
    local span = RADIX
    while finish % span == 0 and finish - span >= list.first do
      local total, time, cost = 0
      for index = finish - span, finish - 1, span / RADIX do
        time, cost = read(list, span / RADIX, index)
        total = total + cost
      end
      fields[fieldName(list, span, finish - span)] = pack('<dd', time, total)
      span = span * RADIX
    end
  end

  -- An entry with a label, even an empty one, is a log's.
  function series.append(list, time, cost, label)
    list.finish = list.finish + 1
    if label then return archive(list, pack('<dd', time, cost) .. label) end
    list.inline = list.inline .. pack('<dd', time, cost)
    if #list.inline > MAX_INLINE_ENTRIES * ENTRY_SIZE then
      local oldest = sub(list.inline, 1, ENTRY_SIZE)
      list.inline = sub(list.inline, ENTRY_SIZE + 1)
      archive(list, oldest)
    end
  end

  -- Gives an entry a new time, and takes `amount` out of it and of the blocks that hold it.
  function series.amend(list, index, time, amount)
    local _, cost, label = read(list, 1, index)
    assert(cost >= amount)
    local bytes = pack('<dd', time, cost - amount)
    if index >= list.inlineFrom then
      local offset = (index - list.inlineFrom) * ENTRY_SIZE
      list.inline = sub(list.inline, 1, offset) .. bytes .. sub(list.inline, offset + ENTRY_SIZE + 1)
      return
    end
    list.state.fields[fieldName(list, 1, index)] = bytes .. label
    local span = RADIX
    while index - index % span >= list.first and index - index % span + span <= list.inlineFrom do
      local start = index - index % span
      local lastTime, total = read(list, span, start)
      list.state.fields[fieldName(list, span, start)] =
        pack('<dd', index == start + span - 1 and time or lastTime, total - amount)
      span = span * RADIX
    end
  end

  -- The first entry that is later than `after` and by whose end `cost` has been charged: its index, the cost before
  -- it, and its time, which is nil if there is none.
  function series.seek(list, after, cost)
    local index, before, maxSpan = list.first, 0, FOREVER
    while index < list.finish do
      local span = 1
      while span < maxSpan and index % (span * RADIX) == 0 and index + span * RADIX <= list.inlineFrom do
        span = span * RADIX
      end
      local time, spanCost = read(list, span, index)
      if time <= after or before + spanCost < cost then
        index, before = index + span, before + spanCost
      elseif span > 1 then
        maxSpan = span / RADIX
      else
        return index, before, time
      end
    end
    return index, before
  end

  function series.dropNewest(list)
    local index = list.finish - 1
    if index >= list.inlineFrom then
      list.inline = sub(list.inline, 1, -ENTRY_SIZE - 1)
    else
      delete(list, index)
      list.inlineFrom = index
    end
    list.finish = index
  end

  function series.dropBefore(list, index)
    list.first = index
    if index <= list.inlineFrom then return end
    -- Entries that were only ever inline leave nothing to delete.
    if list.deleted == list.inlineFrom then list.deleted = index end
    list.inline, list.inlineFrom = sub(list.inline, (index - list.inlineFrom) * ENTRY_SIZE + 1), index
  end

  function series.clear(id, deleteCount)
    local list = series.open(id)
    series.dropBefore(list, list.finish)
    series.save(list, deleteCount)
    -- Only here may numbering start again: while a run lasts, permits know their entries by number.
    if list.deleted == list.finish then list.state.sections['list:' .. id] = nil end
  end

  return series
end
