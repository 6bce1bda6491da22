-- Any limit's slot in a record, as Meter in algorithms/meter.ts.

-- The gauge at `t`: used, phase, extra and run.
local function readSlot(record, slot, limit, t)
  local mechanism = limit[MECHANISM]
  if mechanism == SLIDING then return readSliding(record, slot, limit, t) end
  if mechanism == CONCURRENCY then return useConcurrency().read(record, slot, limit, t) end
  return readCounter(limit, t, unpack(record, slot, slot + EMPTY_AT))
end

-- Takes the gauge, with its run already begun, and returns the phase and the mark. To a counter, a cost below 0 gives
-- back.
local function chargeSlot(record, slot, limit, t, used, phase, extra, run, cost, label)
  local mechanism = limit[MECHANISM]
  if mechanism == SLIDING then return chargeSliding(record, slot, limit, t, used, run, cost, label) end
  if mechanism == CONCURRENCY then return useConcurrency().charge(record, slot, limit, t, run) end
  record[slot], record[slot + RUN] = used + cost, run
  record[slot + AT], record[slot + EXTRA], record[slot + EMPTY_AT] =
    saveCounter(limit, t, used + cost, phase, extra, cost)
  return phase, 0
end
