-- A count that ends with the period in which it began. algorithms/calendar-window.ts says what its slot holds.

--@include algorithms/meter

local CalendarWindow = { giveBack = Counter.giveBack, tidy = Counter.tidy }

-- From those that the batch brought. If it is not among them, batch/periods.lua asks for it.
local function periodAt(record, meter, nowMs)
  local bounds = record.work.periods[meter[CALENDAR_KEY]] or {}
  for index = 1, #bounds, 2 do
    if bounds[index] <= nowMs and nowMs < bounds[index + 1] then return bounds[index], bounds[index + 1] end
  end
  raise({ calendarKey = meter[CALENDAR_KEY] })
end

function CalendarWindow.read(record, meter, slot, nowMs)
  local used, startMs, debt, run, emptyAt = unpack(slot, USED, EMPTY_AT)
  local endMs = debt > 0 and emptyAt - meter[PER_MS] or emptyAt
  debt = boundDebt(meter, used, debt)
  if nowMs >= endMs then
    local lastEndMs = endMs
    startMs, endMs = periodAt(record, meter, nowMs)
    used, debt, run = startMs <= lastEndMs and debt or 0, 0, 0
  end
  local gauge = newGauge(used, nowMs - startMs, debt, run, used > 0 and emptyAt - nowMs or 0)
  gauge.startMs, gauge.endMs = startMs, endMs
  return gauge
end

function CalendarWindow.charge(_, meter, slot, nowMs, gauge, cost, stamp)
  gauge.used, gauge.mark = gauge.used + cost, nowMs
  if gauge.run == 0 then gauge.run = stamp end
  gauge.extra = boundDebt(meter, gauge.used, gauge.extra + cost)
  slot[USED], slot[AT], slot[EXTRA], slot[RUN] = gauge.used, gauge.startMs, gauge.extra, gauge.run
  slot[EMPTY_AT] = gauge.endMs + (gauge.extra > 0 and meter[PER_MS] or 0)
  gauge.lifeMs = slot[EMPTY_AT] - nowMs
end

-- A small step back leaves the period's end where it is.
function CalendarWindow.clamp(record, id, slot, writtenMs, nowMs)
  local staysPut = slot[EMPTY_AT] > writtenMs and slot[AT] - nowMs <= MAX_SHIFT_MS
  if not staysPut then Counter.clamp(record, id, slot, writtenMs, nowMs) end
end
