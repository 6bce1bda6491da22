-- The lean path: the commonest decisions, made on a record's bytes with no table for the record.
--
-- It takes calls on counters and sliding windows, each on a key that nothing else in the batch touches, whose record
-- has just those limits at its head. It charges them or reports a refusal. In any other case, or at any doubt, it
-- writes nothing and leaves the key to the general path. A stretch is one call on neighbouring keys.

--@include algorithms/counters
--@include record/ttl

local SLOT_FORMAT = '<ddddd'
local ENTRY_FORMAT = '<dd'
local PATCH_FORMAT = '<ddc0ddddd'
local WHOLE_HEAD_FORMAT = '<I4c0ddddc0ddddd'
-- A series' section after its name: its size, and a sum and three entry numbers, which are equal while all is inline.
local SERIES_FORMAT = '<I4dddd'
local SERIES_HEADER_SIZE = 36
local SERIES_NUMBERS_SIZE = 32

-- Finds a window's closed slices in `bytes`, and steps over those that have expired. Returns what is still used; the
-- oldest live slice's time, number and position; and where the slices end and the section's name does, if it is there.
-- Returns nothing if they are not as they should be.
local function findSlices(bytes, from, meter, nowMs, used, at, newestMs)
  local _, nameEnd = string.find(bytes, meter[SERIES_NAME], from, true)
  if not nameEnd then return used, newestMs, 0, #bytes + 1, #bytes + 1 end
  if nameEnd + SERIES_HEADER_SIZE > #bytes then return end
  local size, sum, deleted, first, inlineFrom, position = struct.unpack(SERIES_FORMAT, bytes, nameEnd + 1)
  local finish, horizonMs = position + size - SERIES_NUMBERS_SIZE, nowMs - meter[PER_MS]
  if deleted ~= first or inlineFrom ~= first or sum ~= 3 * first then return end
  if size % ENTRY_SIZE ~= 0 or finish < position or finish > #bytes + 1 then return end
  while at <= horizonMs and position < finish do
    local cost
    at, cost = struct.unpack(ENTRY_FORMAT, bytes, position)
    if at <= horizonMs then used, first, position = used - cost, first + 1, position + ENTRY_SIZE end
  end
  if position == finish then at = newestMs end
  if used > 0 and used % 1 == 0 and at <= nowMs then return used, at, first, position, finish, nameEnd end
end

-- Adds the gauges of a call that does not fit to the reply. Returns its new length, or nothing if one such call fits.
local function reportRefusal(value, stretch, meter, nowMs, blockedMs, reply, length)
  local isRefused, position = blockedMs > 0, stretch[HEAD_SIZE] - SLOT_SIZE * stretch[METER_COUNT] + 1
  reply[length + 1], reply[length + 2], length = LEAN_REFUSED, isRefused and blockedMs or 0, length + 2
  while meter do
    local used, at, extra, run, emptyAt, phase
    used, at, extra, run, emptyAt, position = struct.unpack(SLOT_FORMAT, value, position)
    if meter[MECHANISM] ~= SLIDING then
      used, phase, extra = readCounter(meter, nowMs, used, at, extra, run, emptyAt)
    elseif emptyAt <= nowMs then
      used, phase, extra = 0, 0, 0
    else
      local perMs, _, slice, finish = meter[PER_MS]
      used, _, _, slice, finish = findSlices(value, stretch[HEAD_SIZE] + 1, meter, nowMs, used, at, emptyAt - perMs)
      if not used then return end
      -- The wait is for the slice by whose end enough has been freed. The open one is the last.
      local excess, timeMs, cost = used + meter[NEED] - meter[LIMIT]
      while excess > 0 and slice < finish do
        timeMs, cost, slice = struct.unpack(ENTRY_FORMAT, value, slice)
        excess = excess - cost
      end
      phase, extra = 0, (excess <= 0 and timeMs and timeMs + perMs or emptyAt) - nowMs
      if not (extra > 0 and extra <= emptyAt - nowMs) then return end
    end
    if used + meter[NEED] > meter[LIMIT] then isRefused = true end
    reply[length + 1], reply[length + 2], reply[length + 3], reply[length + 4], length =
      used, phase, used > 0 and emptyAt - nowMs or 0, extra, length + 4
    meter = meter[NEXT_METER]
  end
  -- A refusal that begins a block must be written.
  if isRefused and (blockedMs > 0 or stretch[MAY_BLOCK] == 0) then return length end
end

-- Decides a stretch's call on one record. Returns the reply's new length and whether it charged, or nothing.
local function decideKey(key, value, stretch, firstMeter, nowMs, redisMs, hasClock, stamp, reply, start)
  local headSize, prefix = stretch[HEAD_SIZE], stretch[HEAD_PREFIX]
  if #value < headSize then return end
  local size, foundPrefix, keepUntilMs, blockedUntilMs, checksum, timeMs, used, at, extra, run, emptyAt, position =
    struct.unpack(stretch[HEAD_FORMAT], value)
  if foundPrefix ~= prefix or size ~= #value or timeMs > nowMs then return end

  local oldSum, newSum = keepUntilMs + blockedUntilMs + timeMs, keepUntilMs + blockedUntilMs + nowMs
  local meter, length, fits, lastEmptyAt, earlierSlots = firstMeter, start, blockedUntilMs <= nowMs, nowMs, ''
  -- The sections are those of `bytes` from `sectionsAt` on: the value's own, until one is changed.
  local bytes, sectionsAt = value, headSize + 1
  while true do
    oldSum = oldSum + used + at + extra + run + emptyAt
    local mechanism, perMs, amount = meter[MECHANISM], meter[PER_MS], meter[AMOUNT]
    local phase, mark
    if mechanism == FIXED and emptyAt > nowMs and emptyAt - at == perMs and extra == 0 and at % perMs == 0 then
      -- Within a window only the count moves. Taking this apart saves a fifth of the work on a key.
      used, phase = used + amount, nowMs - at
    elseif mechanism ~= SLIDING then
      used, phase, extra, run = readCounter(meter, nowMs, used, at, extra, run, emptyAt)
      used = used + amount
      at, extra, emptyAt = saveCounter(meter, nowMs, used, phase, extra, amount)
    elseif emptyAt <= nowMs then
      -- A new run, which the last one's slices must not be counted in.
      local nameAt, nameEnd
      if size > headSize then nameAt, nameEnd = string.find(bytes, meter[SERIES_NAME], sectionsAt, true) end
      if nameAt then
        if nameEnd + SERIES_HEADER_SIZE > #bytes then return end
        local sectionSize, contentsAt = struct.unpack('<I4', bytes, nameEnd + 1)
        bytes, sectionsAt = string.sub(bytes, sectionsAt, nameAt - 1) .. string.sub(bytes, contentsAt + sectionSize), 1
      end
      used, at, extra, run, emptyAt, mark = amount, nowMs, amount, 0, nowMs + perMs, 0
    else
      local newestMs = emptyAt - perMs
      local opensSlice, hasExpired = newestMs < nowMs - nowMs % meter[PRECISION_MS], at <= nowMs - perMs
      if opensSlice or hasExpired or stretch[IS_HELD] == 1 then
        local first, slice, finish, nameEnd
        used, at, first, slice, finish, nameEnd = findSlices(bytes, sectionsAt, meter, nowMs, used, at, newestMs)
        if not used then return end
        local count = (finish - slice) / ENTRY_SIZE + (opensSlice and 1 or 0)
        if count > MAX_INLINE_ENTRIES then return end
        if (opensSlice or hasExpired) and fits and used + amount <= meter[LIMIT] then
          local name = nameEnd and '' or meter[SERIES_NAME]
          bytes, sectionsAt = string.sub(bytes, sectionsAt, nameEnd or -1) .. name
            .. struct.pack(SERIES_FORMAT, SERIES_NUMBERS_SIZE + count * ENTRY_SIZE, 3 * first, first, first, first)
            .. string.sub(bytes, slice, finish - 1)
            .. (opensSlice and struct.pack(ENTRY_FORMAT, newestMs, extra) or '')
            .. (finish <= #bytes and string.sub(bytes, finish) or ''), 1
        end
        mark = first + count
      end
      used, extra, emptyAt = used + amount, opensSlice and amount or extra + amount, nowMs + perMs
      if extra == used then at = nowMs end
    end
    if used > meter[LIMIT] then fits = false end
    if run == 0 then run = stamp end
    if emptyAt > lastEmptyAt then lastEmptyAt = emptyAt end
    newSum = newSum + used + at + extra + run + emptyAt

    length = length + 1
    reply[length] = used
    if meter[HAS_OWN_PHASE] == 1 then reply[length + 1], length = phase, length + 1 end
    if stretch[IS_HELD] == 1 then
      reply[length + 1], reply[length + 2], length = run, mark, length + (mark and 2 or 1)
    end

    meter = meter[NEXT_METER]
    if not meter then break end
    earlierSlots = earlierSlots .. struct.pack(SLOT_FORMAT, used, at, extra, run, emptyAt)
    used, at, extra, run, emptyAt, position = struct.unpack(SLOT_FORMAT, value, position)
  end
  if oldSum ~= checksum then return end
  if not fits then return reportRefusal(value, stretch, firstMeter, nowMs, blockedUntilMs - nowMs, reply, start) end

  local ttlMs = redisMs + lastEmptyAt - nowMs + MAX_SKEW_MS > keepUntilMs and ttlFor(lastEmptyAt - nowMs, hasClock)
  if not ttlMs and sectionsAt > 1 then
    local patch = struct.pack(PATCH_FORMAT, newSum, nowMs, earlierSlots, used, at, extra, run, emptyAt)
    redis.call('SETRANGE', key, stretch[CHECKSUM_OFFSET], patch)
    return length, true
  end
  if ttlMs then newSum, keepUntilMs = newSum - keepUntilMs + redisMs + ttlMs, redisMs + ttlMs end
  local sections = sectionsAt > 1 and string.sub(bytes, sectionsAt) or bytes
  local record = struct.pack(
    WHOLE_HEAD_FORMAT, headSize + #sections, prefix, keepUntilMs, blockedUntilMs, newSum, nowMs,
    earlierSlots, used, at, extra, run, emptyAt
  ) .. sections
  if ttlMs then
    redis.call('SET', key, record, 'PX', ttlMs)
  else
    redis.call('SET', key, record, 'KEEPTTL')
  end
  return length, true
end

-- Adds a result for each key of each stretch to the reply, and sets the values of those that it decides to `true`.
-- Says whether it charged any, and whether it left any.
local function decideLean(request, position, finish, keys, values, reply, redisMs, hasClock, stamp)
  local length, hasCharged, hasLeftAny = 1, false, false
  while position < finish do
    local stretch, firstMeter = { struct.unpack(STRETCH_FORMAT, request, position) }, false
    position = stretch[STRETCH_END]
    for _ = 1, stretch[METER_COUNT] do
      firstMeter = { firstMeter, struct.unpack(METER_FORMAT, request, position) }
      position = firstMeter[METER_END]
    end
    local nowMs = hasClock and stretch[CLOCK_MS] or redisMs

    for index = stretch[FIRST_KEY], stretch[LAST_KEY] do
      local key, value = keys[index], values[index]
      -- MGET gives nothing for a hash too.
      if not value and redis.call('EXISTS', key) == 0 then
        value = struct.pack(
          '<I4c0dddd', stretch[HEAD_SIZE], stretch[HEAD_PREFIX], NEVER, NEVER, (3 + stretch[METER_COUNT]) * NEVER, NEVER
        ) .. string.rep(struct.pack(SLOT_FORMAT, 0, 0, 0, 0, NEVER), stretch[METER_COUNT])
      end
      local newLength, isCharged
      if value and redisMs then
        newLength, isCharged =
          decideKey(key, value, stretch, firstMeter, nowMs, redisMs, hasClock, stamp, reply, length)
      end
      if isCharged then
        length, values[index], hasCharged = newLength, true, true
      else
        if newLength then
          length, values[index] = newLength, true
        else
          length, reply[length + 1], hasLeftAny = length + 1, LEAN_LEFT, true
        end
        -- What was put in the reply on the way is not wanted.
        for unwanted = #reply, length + 1, -1 do reply[unwanted] = nil end
      end
    end
  end
  return hasCharged, hasLeftAny
end
