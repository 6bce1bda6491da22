-- The commonest decision, made lean: a plain call that passes, on a record with just its limits that nothing else in the
-- batch touches. It works on the record's bytes, with no table, and leaves any other case untouched for decide().

-- By key index: bytes to write; their offset, unless they are the whole value; and then its TTL, if that is to change.
local newBytes, newOffsets, newTtls = {}, {}, {}

-- As sliding.advance(), for a series that is all inline. Returns the tail, used, at and the mark; or nothing.
local function advanceInline(tail, limit, t, used, at, closing, newest)
  local name, from, size = 'list:' .. limit[ID], 1, 0
  local found, entries, first
  while from <= #tail and found ~= name do
    found, size, entries = unpackBytes('<I2c0I4', tail, from)
    if found ~= name then from = entries + size end
  end
  local finish = found == name and entries + size or from
  if found == name then
    local sum, deleted, inlineFrom
    sum, deleted, first, inlineFrom, entries = unpackBytes('<dddd', tail, entries)
    if deleted ~= inlineFrom or sum ~= deleted + first + inlineFrom then return end
  else
    entries, first = from, 0
  end
  local horizon = t - limit[PER]
  local isChanged = closing > 0 or at <= horizon
  while at <= horizon do
    at = newest
    if entries < finish then
      local time, cost = unpackBytes('<dd', tail, entries)
      at = time
      if time <= horizon then used, entries, first = used - cost, entries + ENTRY_SIZE, first + 1 end
    end
  end
  local count = (finish - entries) / ENTRY_SIZE + (closing > 0 and 1 or 0)
  if not (count <= MAX_INLINE_ENTRIES and used > 0 and used % 1 == 0 and at <= t) then return end
  if isChanged then
    tail = string.sub(tail, 1, from - 1)
      .. pack('<I2c0I4dddd', #name, name, 32 + count * ENTRY_SIZE, 3 * first, first, first, first)
      .. string.sub(tail, entries, finish - 1)
      .. (closing > 0 and pack('<dd', newest, closing) or '')
      .. string.sub(tail, finish)
  end
  return tail, used, at, first + count
end

-- decideInPlace() for a run of keys that are all inside the one window of the epoch: only their counts move. After the
-- first result, each is just the count, negated.
local function countInWindow(first, last, call, times)
  local plan, amount = plans[call[CALL_PLAN]], call[CALL_COST] * times
  local limit, prefix, format, headSize, offset = plan.limits[1], plan.prefix, plan.leadFormat, plan.headSize, plan.checksumOffset
  local reply, length, values, types, now, newBytes, newOffsets = reply, replyLength, values, types, now, newBytes, newOffsets
  local start, room, pack, unpackBytes = now - now % limit[PER], limit[LIMIT] - amount, pack, unpackBytes
  local finish = start + limit[PER]
  local neededUntil, index = redisNow + finish - now + MAX_SKEW_MS, first
  while index <= last do
    local value = values[index]
    if not value or #value < headSize or types[index] then break end
    local size, valuePrefix, keepUntil, blockedUntil, checksum, time, used, at, extra, run, emptyAt = unpackBytes(format, value)
    if valuePrefix ~= prefix or size ~= #value or time > now or blockedUntil > now or keepUntil < neededUntil then break end
    if at ~= start or emptyAt ~= finish or extra ~= 0 or used > room then break end
    if checksum ~= keepUntil + blockedUntil + time + used + at + run + emptyAt then break end
    used = used + amount
    newBytes[index], newOffsets[index] = pack('<ddd', checksum + amount + now - time, now, used), offset
    if index > first then
      length = length + 1
      reply[length] = -used
    else
      reply[length + 1], reply[length + 2], reply[length + 3], length = IS_CHARGED + times * PER_CALL, used, now - at, length + 3
    end
    index = index + 1
  end
  replyLength = length
  return index
end

-- Decides `times` like calls on each key from `first` to `last`. Returns the index of the first key that it left.
local function decideInPlace(first, last, call, times)
  local plan, amount, isHeld = plans[call[CALL_PLAN]], call[CALL_COST] * times, call[CALL_MODE] == HOLD
  local limits, prefix, headSize = plan.limits, plan.prefix, plan.headSize
  local format, checksumOffset = plan.leadFormat, plan.checksumOffset
  local limitCount, secondSlot, width = #limits, 37 + #prefix + SLOT_SIZE, isHeld and 4 or 2
  local reply, values, types, now, redisNow, newBytes, newOffsets = reply, values, types, now, redisNow, newBytes, newOffsets
  local pack, unpackBytes, result = pack, unpackBytes, IS_CHARGED + times * PER_CALL

  for index = first, last do
    local value = values[index]
    current = index
    if types[index] or (value and #value < headSize) or (not value and faults[index]) then return index end
    local size, valuePrefix, keepUntil, blockedUntil, checksum, time, used, at, extra, run, emptyAt =
      headSize, prefix, NEVER, NEVER, 0, NEVER, 0, 0, 0, 0, NEVER
    if value then
      size, valuePrefix, keepUntil, blockedUntil, checksum, time, used, at, extra, run, emptyAt = unpackBytes(format, value)
      if valuePrefix ~= prefix or size ~= #value or time > now or blockedUntil > now then return index end
    end

    local length = replyLength + 1
    local oldSum, newSum, lastEmptyAt = keepUntil + blockedUntil + time, keepUntil + blockedUntil + now, now
    local firstUsed, firstAt, firstExtra, firstRun, firstEmptyAt, laterSlots, tail
    for i = 1, limitCount do
      local limit = limits[i]
      if i > 1 then
        if value then
          used, at, extra, run, emptyAt = unpackBytes('<ddddd', value, secondSlot + (i - 2) * SLOT_SIZE)
        else
          used, at, extra, run, emptyAt = 0, 0, 0, 0, NEVER
        end
      end
      oldSum = oldSum + used + at + extra + run + emptyAt
      local mechanism, per, phase, mark = limit[MECHANISM], limit[PER], 0, 0
      if mechanism == FIXED and emptyAt > now and emptyAt - at == per and extra == 0 and (at % per == 0 or not limit[IS_EPOCH_ALIGNED]) then
        -- Within its window only the count moves.
        used, phase = used + amount, now - at
      elseif mechanism ~= SLIDING then
        used, phase, extra, run = readCounter(limit, now, used, at, extra, run, emptyAt)
        used = used + amount
        at, extra, emptyAt = saveCounter(limit, now, used, phase, extra, amount)
      elseif emptyAt <= now then
        -- A series left by the last run has to be cleared.
        if size > headSize and string.find(value, 'list:' .. limit[ID], headSize, true) then return index end
        used, at, extra, run, emptyAt = amount, now, amount, 0, now + per
      else
        local closing = emptyAt - per < now - now % limit[PACE] and extra or 0
        if closing > 0 or at <= now - per or (isHeld and size > headSize) then
          local oldTail, newTail = tail or string.sub(value, headSize + 1)
          newTail, used, at, mark = advanceInline(oldTail, limit, now, used, at, closing, emptyAt - per)
          if not newTail then return index end
          if newTail ~= oldTail then tail = newTail end
        end
        used, extra, emptyAt = used + amount, extra - closing + amount, now + per
        if extra == used then at = now end
      end
      if used > limit[LIMIT] then return index end
      if run == 0 then stamp, run = stamp + 1, stamp + 1 end

      newSum = newSum + used + at + extra + run + emptyAt
      if emptyAt > lastEmptyAt then lastEmptyAt = emptyAt end
      if i == 1 then
        firstUsed, firstAt, firstExtra, firstRun, firstEmptyAt = used, at, extra, run, emptyAt
      else
        laterSlots = (laterSlots or '') .. pack('<ddddd', used, at, extra, run, emptyAt)
      end
      if i == 1 then reply[length] = result end
      reply[length + 1], reply[length + 2] = used, phase
      if isHeld then reply[length + 3], reply[length + 4] = run, mark end
      length = length + width
    end
    if value and oldSum ~= checksum then return index end

    local ttl = redisNow + lastEmptyAt - now + MAX_SKEW_MS > keepUntil and ttlFor(lastEmptyAt - now)
    if ttl or tail then
      if ttl then newSum, keepUntil = newSum - keepUntil + redisNow + ttl, redisNow + ttl end
      tail = tail or (size > headSize and string.sub(value, headSize + 1)) or ''
      newBytes[index], newTtls[index] = pack(
        format, headSize + #tail, prefix, keepUntil, blockedUntil, newSum, now, firstUsed, firstAt, firstExtra, firstRun, firstEmptyAt
      ) .. (laterSlots or '') .. tail, ttl
    else
      local bytes = pack('<ddddddd', newSum, now, firstUsed, firstAt, firstExtra, firstRun, firstEmptyAt)
      newBytes[index], newOffsets[index] = laterSlots and bytes .. laterSlots or bytes, checksumOffset
    end
    replyLength = length
  end
  return last + 1
end
