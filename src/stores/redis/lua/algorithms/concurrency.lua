-- Places held on a lease. A holder's id is the stamp of its charge.

--@include algorithms/meter
--@include algorithms/holders

local Concurrency = {}

local function saveSlot(slot, holders)
  -- Release 0.1.0 knows only the inline holders, and checks their number against this.
  slot[USED], slot[EMPTY_AT] = inlineCountOf(holders), lastLapseOf(holders)
end

function Concurrency.read(record, meter, slot, nowMs)
  local holders = holdersOf(record, meter[ID], slot)
  local used = liveCountOf(record, holders, nowMs)
  return newGauge(used, 0, 0, 0, used > 0 and lastLapseOf(holders) - nowMs or 0)
end

function Concurrency.charge(record, meter, slot, nowMs, gauge, _, stamp)
  local holders = holdersOf(record, meter[ID], slot)
  addHolder(record, holders, stamp, nowMs + meter[LEASE_MS], nowMs)
  saveSlot(slot, holders)
  gauge.used, gauge.lifeMs, gauge.mark = gauge.used + 1, slot[EMPTY_AT] - nowMs, stamp
end

function Concurrency.giveBack(record, meter, slot, nowMs, gauge, _, charged)
  local holders = holdersOf(record, meter[ID], slot)
  if not removeHolder(record, holders, charged.mark, nowMs) then return false end
  saveSlot(slot, holders)
  gauge.used = gauge.used - 1
  return true
end

-- Starts a holder's lease again. A place that has lapsed is taken back only if there is room.
function Concurrency.renew(record, meter, slot, nowMs, gauge, charged)
  local wasHeld = Concurrency.giveBack(record, meter, slot, nowMs, gauge, 1, charged)
  if not wasHeld and gauge.used >= meter[LIMIT] then return false end
  if not wasHeld then removeHolder(record, holdersOf(record, meter[ID], slot), charged.mark, NEVER) end
  Concurrency.charge(record, meter, slot, nowMs, gauge, 1, charged.mark)
  return true
end

function Concurrency.clamp(record, id, slot, writtenMs, nowMs)
  local holders = holdersOf(record, id, slot)
  shiftHolders(holders, writtenMs, nowMs)
  saveSlot(slot, holders)
end

function Concurrency.tidy(record, id)
  local slot = record.slots[id]
  local holders = holdersOf(record, id, slot)
  local isEmpty = closeHolders(record, holders, record.timeMs)
  saveSlot(slot, holders)
  return isEmpty
end
