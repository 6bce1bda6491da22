-- The sliding window, and the log, which is a window with an entry per call.
--
-- A window's newest slice is still open: its cost is EXTRA, and its time is a period before EMPTY_AT. Closed slices,
-- and all of a log's entries, are in the series. No entry with a cost is older than AT.

--@include algorithms/meter
--@include algorithms/series

local Sliding = {}

local function closeSlice(record, series, slot, perMs)
  if slot[EXTRA] > 0 then appendSlice(record, series, slot[EMPTY_AT] - perMs, slot[EXTRA]) end
  slot[EXTRA] = 0
end

-- The oldest entry that still counts: its number, the cost before it, and its time.
local function oldestLive(record, series, slot, horizonMs)
  local oldest, expiredCost, timeMs = seek(record, series, horizonMs, 0)
  expect(expiredCost < slot[USED])
  return oldest, expiredCost, timeMs
end

local function dropExpired(series, slot, perMs, oldest, expiredCost, timeMs)
  slot[USED], slot[AT] = slot[USED] - expiredCost, timeMs or slot[EMPTY_AT] - perMs
  dropBefore(series, oldest)
end

function Sliding.read(record, meter, slot, nowMs)
  if slot[EMPTY_AT] <= nowMs then return newGauge(0, 0, 0, 0, 0) end
  local gauge = newGauge(slot[USED], 0, 0, slot[RUN], slot[EMPTY_AT] - nowMs)
  if slot[AT] > nowMs - meter[PER_MS] then return gauge end
  -- A charge will drop what has expired, and need not search again.
  local oldest, expiredCost, timeMs = oldestLive(record, seriesOf(record, meter[ID]), slot, nowMs - meter[PER_MS])
  gauge.used, gauge.oldest, gauge.oldestMs = gauge.used - expiredCost, oldest, timeMs
  return gauge
end

function Sliding.charge(record, meter, slot, nowMs, gauge, cost, stamp, label)
  local series, perMs = seriesOf(record, meter[ID]), meter[PER_MS]
  if gauge.run == 0 then
    dropAll(series)
    slot[AT], slot[EXTRA], slot[RUN], gauge.run = nowMs, 0, stamp, stamp
  elseif gauge.oldest then
    dropExpired(series, slot, perMs, gauge.oldest, slot[USED] - gauge.used, gauge.oldestMs)
  end
  gauge.used = gauge.used + cost
  if isLog(meter) then
    gauge.mark = series.finish
    appendLogEntry(record, series, nowMs, cost, label)
  else
    if slot[EMPTY_AT] - perMs < nowMs - nowMs % meter[PRECISION_MS] then closeSlice(record, series, slot, perMs) end
    gauge.mark, slot[EXTRA] = series.finish, slot[EXTRA] + cost
    if slot[EXTRA] == gauge.used then slot[AT] = nowMs end
  end
  slot[USED], slot[EMPTY_AT], gauge.lifeMs = gauge.used, nowMs + perMs, perMs
end

-- Whether the charge is still there to be taken back. After a failover it may never have been.
local function stillCounts(record, series, slot, horizonMs, mark, amount)
  if mark < series.first or mark > series.finish then return false end
  if mark == series.finish then return slot[EXTRA] >= amount end
  if mark < series.inlineFrom and not readField(record, fieldOf(series, 1, mark)) then return false end
  local timeMs, cost = readEntries(record, series, 1, mark)
  return timeMs > horizonMs and cost >= amount
end

function Sliding.giveBack(record, meter, slot, nowMs, gauge, amount, charged)
  if gauge.run ~= charged.run then return false end
  local series, perMs = seriesOf(record, meter[ID]), meter[PER_MS]
  if not stillCounts(record, series, slot, nowMs - perMs, charged.mark, amount) then return false end
  if amount >= gauge.used then
    emptySlot(slot)
    return true
  end
  closeSlice(record, series, slot, perMs)
  reduce(record, series, charged.mark, amount)
  slot[USED] = slot[USED] - amount

  -- The newest entry is always one with a cost. This refund may have left it empty, or made it a hole's stop.
  local newest = series.finish - 1
  local newestMs, cost = readEntries(record, series, 1, newest)
  if cost == 0 or newestMs == NEVER then
    local before
    newest, before, newestMs = seek(record, series, NEVER, slot[USED])
    cost = slot[USED] - before
  end
  expect(newestMs and newestMs <= nowMs and cost <= slot[USED])
  slot[EMPTY_AT] = newestMs + perMs
  if not isLog(meter) then slot[EXTRA] = cost end
  dropFrom(record, series, isLog(meter) and newest + 1 or newest)
  return true
end

function Sliding.clamp(record, id, slot, writtenMs, nowMs)
  if slot[EMPTY_AT] <= writtenMs then return emptySlot(slot) end
  local series, perMs = seriesOf(record, id), tonumber(string.match(id, '^%a(%d+)'))
  expect(perMs)
  dropExpired(series, slot, perMs, oldestLive(record, series, slot, writtenMs - perMs))
  clampTimes(record, series, nowMs)
  slot[AT], slot[EMPTY_AT] = math.min(slot[AT], nowMs), math.min(slot[EMPTY_AT], nowMs + perMs)
end

function Sliding.tidy(record, id, isEnded)
  local series = seriesOf(record, id)
  if isEnded then
    dropAll(series)
    sweepArchive(record, series)
    dropAll(series)
  end
  return closeSeries(record, series) and isEnded
end

-- Puts in the gauge how long it is until `excess` of its units are free.
function Sliding.measureWait(record, meter, slot, nowMs, gauge, excess)
  local _, _, timeMs = seek(record, seriesOf(record, meter[ID]), NEVER, slot[USED] - gauge.used + excess)
  gauge.extra = timeMs and timeMs + meter[PER_MS] - nowMs or gauge.lifeMs
  expect(gauge.extra > 0 and gauge.extra <= gauge.lifeMs)
end

-- Calls `visit` with a log's live entries before the number `finish`, newest first, until it returns true or
-- `maxSteps` are taken. In the last case it returns the `finish` to go on with.
function Sliding.eachEntry(record, meter, nowMs, finish, maxSteps, visit)
  local series, lastStep = seriesOf(record, meter[ID]), record.work.steps + maxSteps
  local index, isNewBlock = math.min(finish, series.finish) - 1, true
  while index >= series.first do
    if record.work.steps >= lastStep then return index + 1 end
    local emptyFrom = isNewBlock and emptyBlockAround(record, series, index)
    if not emptyFrom then
      local timeMs, cost, bytes = readArchived(record, series, 1, index)
      local label = string.sub(bytes, ENTRY_SIZE + 1)
      expect(timeMs <= nowMs and cost <= MAX_USED and not string.find(label, '[^!-~]'))
      if timeMs <= nowMs - meter[PER_MS] or (cost > 0 and visit(timeMs, cost, label)) then return end
    end
    index = (emptyFrom or index) - 1
    isNewBlock = (index + 1) % RADIX == 0
  end
end
