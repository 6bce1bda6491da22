-- The commonest decision, made lean: a plain call that passes, on a record with just its limits that nothing else in
-- the batch touches. It works on the record's bytes, with no table, and leaves any other case untouched for decide().

-- A result with the same phases as the one before it is just its counts, negated.

-- By key index: bytes to write; their offset, unless they are the whole value; and then its TTL, if that is to change.
local newBytes, newOffsets, newTtls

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

-- decideInPlace() for a run of keys that are all inside the one window of the epoch: only their counts move.
local function countInWindow(first, last, call, times)
  local plan, amount = plans[call[CALL_PLAN]], call[CALL_COST] * times
  local limit, prefix, format, headSize, offset =
    plan.limits[1], plan.prefix, plan.leadFormat, plan.headSize, plan.checksumOffset
  local reply, length, values, types, now, newBytes, newOffsets =
    reply, replyLength, values, types, now, newBytes, newOffsets
  local start, room, pack, unpackBytes = now - now % limit[PER], limit[LIMIT] - amount, pack, unpackBytes
  local finish = start + limit[PER]
  local neededUntil, index = redisNow + finish - now + MAX_SKEW_MS, first
  while index <= last do
    local value = values[index]
    if not value or #value < headSize or types[index] then break end
    local size, valuePrefix, keepUntil, blockedUntil, checksum, time, used, at, extra, run, emptyAt =
      unpackBytes(format, value)
    if valuePrefix ~= prefix or size ~= #value or time > now or blockedUntil > now or keepUntil < neededUntil then
      break
    end
    if at ~= start or emptyAt ~= finish or extra ~= 0 or used > room then break end
    if checksum ~= keepUntil + blockedUntil + time + used + at + run + emptyAt then break end
    used = used + amount
    newBytes[index], newOffsets[index] = pack('<ddd', checksum + amount + now - time, now, used), offset
    if index > first then
      length = length + 1
      reply[length] = -used
    else
      reply[length + 1], reply[length + 2], reply[length + 3], length =
        IS_CHARGED + times * PER_CALL, used, now - at, length + 3
    end
    index = index + 1
  end
  replyLength = length
  return index
end

-- Decides `times` like calls on each key from `first` to `last`. Returns the index of the first key that it left.
local function decideInPlace(first, last, call, times)
  local plan, amount, isHeld = plans[call[CALL_PLAN]], call[CALL_COST] * times, call[CALL_MODE] == HOLD
  local limits, prefix, headSize, format = plan.limits, plan.prefix, plan.headSize, plan.leadFormat
  local reply, values, types, now, pack, unpackBytes = reply, values, types, now, pack, unpackBytes
  -- The first slot stays in locals. The numbers of later ones, and the phases last reported, go here.
  local limitCount, later, phases = #limits, {}, {}

  for index = first, last do
    local value = values[index]
    current = index
    if types[index] or (value and #value < headSize) or (not value and faults[index]) then return index end
    local size, valuePrefix, keepUntil, blockedUntil, checksum, time, used, at, extra, run, emptyAt, position
    if value then
      size, valuePrefix, keepUntil, blockedUntil, checksum, time, used, at, extra, run, emptyAt, position =
        unpackBytes(format, value)
      if valuePrefix ~= prefix or size ~= #value or time > now or blockedUntil > now then return index end
    else
      size, keepUntil, blockedUntil, time = headSize, NEVER, NEVER, NEVER
    end

    local length, isLikeLast = replyLength, not isHeld
    local oldSum, newSum, lastEmptyAt = keepUntil + blockedUntil + time, keepUntil + blockedUntil + now, now
    local firstUsed, firstAt, firstExtra, firstRun, firstEmptyAt, tail
    for i = 1, limitCount do
      if not value then
        used, at, extra, run, emptyAt = 0, 0, 0, 0, NEVER
      elseif i > 1 then
        used, at, extra, run, emptyAt, position = unpackBytes('<ddddd', value, position)
      end
      oldSum = oldSum + used + at + extra + run + emptyAt
      local limit = limits[i]
      local mechanism, per, phase, mark = limit[MECHANISM], limit[PER], 0, 0
      if mechanism == SLIDING then
        if emptyAt <= now then
          -- A series left by the last run has to be cleared.
          if size > headSize and string.find(value, 'list:' .. limit[ID], headSize, true) then return index end
          used, at, extra, run = 0, now, 0, 0
        else
          local closing = emptyAt - per < now - now % limit[PACE] and extra or 0
          if closing > 0 or at <= now - per or (isHeld and size > headSize) then
            local oldTail, newTail = tail or string.sub(value, headSize + 1)
            newTail, used, at, mark = advanceInline(oldTail, limit, now, used, at, closing, emptyAt - per)
            if not newTail then return index end
            if newTail ~= oldTail then tail = newTail end
            extra = extra - closing
          end
        end
        used, extra, emptyAt = used + amount, extra + amount, now + per
        if extra == used then at = now end
      elseif mechanism == FIXED and emptyAt > now and emptyAt - at == per and extra == 0
        and (at % per == 0 or not limit[IS_EPOCH_ALIGNED]) then
        -- Within its window only the count moves.
        used, phase = used + amount, now - at
      else
        used, phase, extra, run = readCounter(limit, now, used, at, extra, run, emptyAt)
        used = used + amount
        at, extra, emptyAt = saveCounter(limit, now, used, phase, extra, amount)
      end
      if used > limit[LIMIT] then return index end
      if run == 0 then stamp, run = stamp + 1, stamp + 1 end

      newSum = newSum + used + at + extra + run + emptyAt
      if emptyAt > lastEmptyAt then lastEmptyAt = emptyAt end
      if phases[i] ~= phase then phases[i], isLikeLast = phase, false end
      if i == 1 then
        firstUsed, firstAt, firstExtra, firstRun, firstEmptyAt = used, at, extra, run, emptyAt
      else
        local slot = i * SLOT_WIDTH - 9
        later[slot], later[slot + AT], later[slot + EXTRA], later[slot + RUN], later[slot + EMPTY_AT] =
          used, at, extra, run, emptyAt
      end
      if isHeld then
        reply[length + 2], reply[length + 3], reply[length + 4], reply[length + 5], length =
          used, phase, run, mark, length + 4
      end
    end
    if value and oldSum ~= checksum then return index end

    if isLikeLast then
      reply[length + 1] = -firstUsed
      for i = 2, limitCount do reply[length + i] = -later[i * SLOT_WIDTH - 9] end
      replyLength = length + limitCount
    else
      reply[replyLength + 1] = IS_CHARGED + times * PER_CALL
      for i = 1, isHeld and 0 or limitCount do
        reply[length + 2], reply[length + 3], length =
          i == 1 and firstUsed or later[i * SLOT_WIDTH - 9], phases[i], length + 2
      end
      replyLength = length + 1
    end

    local ttl = redisNow + lastEmptyAt - now + MAX_SKEW_MS > keepUntil and ttlFor(lastEmptyAt - now)
    if ttl or tail then
      if ttl then newSum, keepUntil = newSum - keepUntil + redisNow + ttl, redisNow + ttl end
      tail = tail or (size > headSize and string.sub(value, headSize + 1)) or ''
      newTtls[index], newBytes[index] = ttl, pack(
        plan.format, headSize + #tail, prefix, keepUntil, blockedUntil, newSum, now,
        firstUsed, firstAt, firstExtra, firstRun, firstEmptyAt, unpack(later)
      ) .. tail
    elseif limitCount == 1 then
      newOffsets[index], newBytes[index] =
        plan.checksumOffset, pack('<ddddddd', newSum, now, firstUsed, firstAt, firstExtra, firstRun, firstEmptyAt)
    else
      newOffsets[index], newBytes[index] = plan.checksumOffset, pack(
        plan.patchFormat, newSum, now, firstUsed, firstAt, firstExtra, firstRun, firstEmptyAt, unpack(later)
      )
    end
  end
  return last + 1
end
