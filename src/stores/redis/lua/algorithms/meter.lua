-- What every algorithm has. A meter is a list of one limit's numbers, and `meter.algorithm` is a table of:
--
--   read(record, meter, slot, nowMs)                              Returns the gauge.
--   charge(record, meter, slot, nowMs, gauge, cost, stamp, label) Also sets the gauge's `mark`.
--   giveBack(record, meter, slot, nowMs, gauge, amount, charged)  Says whether the slot changed.
--   clamp(record, id, slot, writtenMs, nowMs)
--   tidy(record, id, isEnded)                                     Before a save. Says whether the slot can go.
--
-- algorithms/meter.ts says what each must do. Waits and resets are worked out there, from the gauges.

--@include record/record
--@include algorithms/counters
--@include algorithms/late-refunds

local function newGauge(used, phase, extra, run, lifeMs)
  return { used = used, phase = phase, extra = extra, run = run, lifeMs = lifeMs, mark = 0 }
end

local function emptySlot(slot)
  slot[USED], slot[AT], slot[EXTRA], slot[RUN], slot[EMPTY_AT] = 0, 0, 0, 0, NEVER
end

local function isLog(meter)
  return meter[MECHANISM] == SLIDING and meter[PRECISION_MS] == NO_PRECISION
end

local Counter = {}

function Counter.read(_, meter, slot, nowMs)
  local used, phase, extra, run = readCounter(meter, nowMs, unpack(slot, USED, EMPTY_AT))
  return newGauge(used, phase, extra, run, used > 0 and slot[EMPTY_AT] - nowMs or 0)
end

function Counter.charge(_, meter, slot, nowMs, gauge, cost, stamp)
  gauge.used, gauge.mark = gauge.used + cost, nowMs
  if gauge.run == 0 then gauge.run = stamp end
  slot[USED], slot[RUN] = gauge.used, gauge.run
  slot[AT], slot[EXTRA], slot[EMPTY_AT] = saveCounter(meter, nowMs, gauge.used, gauge.phase, gauge.extra, cost)
  gauge.lifeMs = slot[EMPTY_AT] - nowMs
end

function Counter.giveBack(record, meter, slot, nowMs, gauge, amount, charged)
  if gauge.run ~= charged.run then return false end
  local isBucket = meter[MECHANISM] == CONTINUOUS or meter[MECHANISM] == STEPPED
  if isBucket then amount = admitRefund(record, meter, nowMs, amount, charged) end
  if amount == 0 then return false end
  if amount >= gauge.used then
    emptySlot(slot)
  else
    meter.algorithm.charge(record, meter, slot, nowMs, gauge, -amount)
  end
  return true
end

function Counter.clamp(_, _, slot, writtenMs, nowMs)
  if slot[EMPTY_AT] <= writtenMs then return emptySlot(slot) end
  local aheadMs = math.max(0, slot[AT] - nowMs)
  slot[AT], slot[EMPTY_AT] = slot[AT] - aheadMs, slot[EMPTY_AT] - aheadMs
end

function Counter.tidy(record, id)
  forgetRefunds(record, id)
  return true
end

-- These are built when a batch first needs them.
local sliding, concurrency, calendarWindow

local function buildSliding()
  --@include algorithms/sliding
  return Sliding
end

local function buildConcurrency()
  --@include algorithms/concurrency
  return Concurrency
end

local function buildCalendarWindow()
  --@include algorithms/calendar-window
  return CalendarWindow
end

-- By the letter that starts a slot's id. A slot of a later release is moved and dropped as a counter's is.
local function algorithmOfId(id)
  local letter = string.sub(id, 1, 1)
  if letter == WINDOW_LETTER or letter == LOG_LETTER then
    sliding = sliding or buildSliding()
    return sliding
  elseif letter == CONCURRENCY_LETTER then
    concurrency = concurrency or buildConcurrency()
    return concurrency
  elseif letter == CALENDAR_LETTER then
    calendarWindow = calendarWindow or buildCalendarWindow()
    return calendarWindow
  end
  return Counter
end
