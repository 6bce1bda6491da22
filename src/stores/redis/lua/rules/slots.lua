-- Which limits a record keeps usage for.

--@include record/record

-- A slot that is never charged is not saved.
local function slotOf(record, meter)
  local slot = record.slots[meter[ID]] or blankSlot()
  record.slots[meter[ID]] = slot
  return slot
end

-- Whether the plan would start one more limit's usage on a record that has as many others in use as it may.
local function isOutOfSlots(record, plan, gauges, nowMs)
  local startsUsage = false
  for _, gauge in ipairs(gauges) do startsUsage = startsUsage or gauge.used == 0 end
  if not startsUsage then return false end
  local isInPlan, othersInUse = {}, 0
  for _, id in ipairs(plan.ids) do isInPlan[id] = true end
  for id, slot in pairs(record.slots) do
    if not isInPlan[id] and slot[EMPTY_AT] > nowMs then othersInUse = othersInUse + 1 end
  end
  return othersInUse >= MAX_OTHER_LIMITS
end

-- Whether any limit at all still holds usage.
local function hasUsage(record, clockMs)
  for _, slot in pairs(record.slots) do
    if slot[EMPTY_AT] > math.max(record.timeMs, clockMs) then return true end
  end
  return false
end
