-- Corrects what a permit was charged.

--@include rules/blocks
--@include rules/slots

-- Says whether the slot changed.
local function adjustSlot(record, meter, nowMs, change, charged, stamp, label)
  local algorithm, slot = meter.algorithm, slotOf(record, meter)
  local gauge = algorithm.read(record, meter, slot, nowMs)
  if change < 0 then return algorithm.giveBack(record, meter, slot, nowMs, gauge, -change, charged) end
  if meter[MECHANISM] == CONCURRENCY then return algorithm.renew(record, meter, slot, nowMs, gauge, charged) end
  if gauge.used >= MAX_USED then return false end
  algorithm.charge(record, meter, slot, nowMs, gauge, math.min(change, MAX_USED - gauge.used), stamp, label)
  return true
end

-- `changes` has for each of the plan's meters the change, and the run and mark of the charge.
local function adjust(record, plan, changes, liftsBlock, afterBlockId, label, clockMs)
  local _, nowMs = alignedTo(record, clockMs, false)
  local stamp = newStamp(record)
  for index, meter in ipairs(plan.meters) do
    local change, run, mark = unpack(changes[index])
    if change ~= 0 and adjustSlot(record, meter, nowMs, change, { run = run, mark = mark }, stamp, label) then
      touch(record, nowMs)
    end
  end
  if #record.headIds == 0 then record.headIds = plan.ids end
  if liftsBlock and (not afterBlockId or takeBackStrike(record, afterBlockId, nowMs)) then liftPenalty(record) end
  countSteps(record, 2 * #changes)
end
