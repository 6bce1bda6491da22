--@include algorithms/counters
--@include lean/slices
--@include lean/refusal

local SLOT_FORMAT = '<ddddd'
local PATCH_FORMAT = '<ddc0ddddd'
local WHOLE_HEAD_FORMAT = '<I4c0ddddc0ddddd'

-- Decides a stretch's call on one record. Returns the reply's new length and whether it charged, or nothing.
local function decideKey(key, value, stretch, firstMeter, nowMs, redisMs, hasClock, stamp, reply, start, write)
  local headSize, prefix, isHeld = stretch[HEAD_SIZE], stretch[HEAD_PREFIX], stretch[IS_HELD] == 1
  if #value < headSize then return end
  local size, foundPrefix, keepUntilMs, blockedUntilMs, checksum, timeMs, used, at, extra, run, emptyAt, position =
    struct.unpack(stretch[HEAD_FORMAT], value)
  if foundPrefix ~= prefix or size ~= #value or timeMs > nowMs then return end

  local oldSum, newSum = keepUntilMs + blockedUntilMs + timeMs, keepUntilMs + blockedUntilMs + nowMs
  local meter, length, fits, lastEmptyAt, earlierSlots = firstMeter, start, blockedUntilMs <= nowMs, nowMs, ''
  -- The sections are those of `bytes` from `sectionsAt` on: the value's own, until one is changed.
  local bytes, sectionsAt = value, headSize + 1
  -- Changed sections wait in three pieces and are joined once, since Redis hashes every byte of each string made.
  local lead, slices, tail
  while true do
    oldSum = oldSum + used + at + extra + run + emptyAt
    local mechanism, perMs, amount = meter[MECHANISM], meter[PER_MS], meter[AMOUNT]
    local phase, mark
    if mechanism == FIXED and emptyAt > nowMs and emptyAt - at == perMs and extra == 0 and at % perMs == 0 then
      -- Within a window only the count moves, which saves two calls.
      used, phase = used + amount, nowMs - at
    elseif mechanism == CALENDAR then
      local startMs, endMs = meter[PERIOD_START_MS], meter[PERIOD_END_MS]
      if emptyAt <= nowMs then used, at, extra, run, emptyAt = 0, startMs, 0, 0, endMs end
      if nowMs < startMs or nowMs >= endMs or at ~= startMs or emptyAt ~= endMs or extra ~= 0 then return end
      used = used + amount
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
      if opensSlice or hasExpired or isHeld then
        local first, slice, finish, nameEnd
        used, at, first, slice, finish, nameEnd = findSlices(bytes, sectionsAt, meter, nowMs, used, at, newestMs)
        if not used then return end
        local count = (finish - slice) / ENTRY_SIZE + (opensSlice and 1 or 0)
        if count > MAX_INLINE_ENTRIES then return end
        if (opensSlice or hasExpired) and fits and used + amount <= meter[LIMIT] then
          local name = meter[SERIES_NAME]
          local before = nameEnd and nameEnd - #name or #bytes
          lead = (before >= sectionsAt and string.sub(bytes, sectionsAt, before) or '') .. name
            .. struct.pack(SERIES_FORMAT, SERIES_NUMBERS_SIZE + count * ENTRY_SIZE, 3 * first, first, first, first)
          slices, sectionsAt = string.sub(bytes, slice, finish - 1), 1
          tail = (opensSlice and struct.pack(ENTRY_FORMAT, newestMs, extra) or '')
            .. (finish <= #bytes and string.sub(bytes, finish) or '')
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
    if isHeld then reply[length + 1], reply[length + 2], length = run, mark, length + (mark and 2 or 1) end

    meter = meter[NEXT_METER]
    if not meter then break end
    if slices then bytes, slices = lead .. slices .. tail, nil end
    earlierSlots = earlierSlots .. struct.pack(SLOT_FORMAT, used, at, extra, run, emptyAt)
    used, at, extra, run, emptyAt, position = struct.unpack(SLOT_FORMAT, value, position)
  end
  if oldSum ~= checksum then return end
  if not fits then return reportRefusal(value, stretch, firstMeter, nowMs, blockedUntilMs - nowMs, reply, start) end

  local ttlMs
  if redisMs + lastEmptyAt - nowMs + MAX_SKEW_MS > keepUntilMs then
    --@include record/ttl
    ttlMs = ttlFor(lastEmptyAt - nowMs, hasClock)
    newSum, keepUntilMs = newSum - keepUntilMs + redisMs + ttlMs, redisMs + ttlMs
  elseif sectionsAt > 1 then
    local patch = struct.pack(PATCH_FORMAT, newSum, nowMs, earlierSlots, used, at, extra, run, emptyAt)
    write('SETRANGE', key, stretch[CHECKSUM_OFFSET], patch)
    return length, true
  end
  if not slices then lead, slices, tail = '', sectionsAt > 1 and string.sub(bytes, sectionsAt) or bytes, '' end
  local record = struct.pack(
    WHOLE_HEAD_FORMAT, headSize + #lead + #slices + #tail, prefix, keepUntilMs, blockedUntilMs, newSum, nowMs,
    earlierSlots, used, at, extra, run, emptyAt
  ) .. lead .. slices .. tail
  if ttlMs then
    write('SET', key, record, 'PX', ttlMs)
  else
    write('SET', key, record, 'KEEPTTL')
  end
  return length, true
end
