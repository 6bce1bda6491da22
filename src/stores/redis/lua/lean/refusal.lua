--@include algorithms/counters
--@include lean/slices

-- Adds the gauges of a call that does not fit to the reply. Returns its new length, or nothing if one such call fits.
local function reportRefusal(value, stretch, meter, nowMs, blockedMs, reply, length)
  local isRefused, position = blockedMs > 0, stretch[HEAD_SIZE] - SLOT_SIZE * stretch[METER_COUNT] + 1
  reply[length + 1], reply[length + 2], length = LEAN_REFUSED, isRefused and blockedMs or 0, length + 2
  while meter do
    local used, at, extra, run, emptyAt, phase
    used, at, extra, run, emptyAt, position = struct.unpack('<ddddd', value, position)
    if meter[MECHANISM] == CALENDAR then
      used, phase, extra = emptyAt > nowMs and used or 0, nowMs - meter[PERIOD_START_MS], 0
    elseif meter[MECHANISM] ~= SLIDING then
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
    reply[length + 1], reply[length + 2], reply[length + 3] = used, phase, used > 0 and emptyAt - nowMs or 0
    if meter[MECHANISM] == CALENDAR then
      reply[length + 4], reply[length + 5], length = meter[PERIOD_START_MS], meter[PERIOD_END_MS], length + 2
    end
    reply[length + 4], length = extra, length + 4
    meter = meter[NEXT_METER]
  end
  -- A refusal that begins a block must be written.
  if isRefused and (blockedMs > 0 or stretch[MAY_BLOCK] == 0) then return length end
end
