--@include rules/cost
--@include rules/slots

-- How many of `count` like calls, of which the first passes, can be charged as one.
local function countThatFit(call, outcome, count)
  local plan = outcome.plan
  -- A place and a log's entry are each a call's own.
  if count == 1 or plan.hasConcurrency or plan.longestLog then return 1 end
  for index, meter in ipairs(plan.meters) do
    local cost, room = costTo(meter, call.cost), meter[LIMIT] - outcome.gauges[index].used - reserveOf(meter, call)
    if cost > 0 then count = math.min(count, math.floor(room / cost)) end
  end
  return count
end

-- Charges a call that `judge` allowed, `outcome.count` times over. One that costs nothing writes nothing.
local function charge(record, nowMs, call, outcome)
  local stamp = newStamp(record)
  for index = 1, #outcome.plan.meters do
    local meter = outcome.plan.meters[index]
    local amount = chargeTo(meter, call, outcome) * outcome.count
    if amount > 0 then
      local slot, gauge = slotOf(record, meter), outcome.gauges[index]
      meter.algorithm.charge(record, meter, slot, nowMs, gauge, amount, stamp, call.label)
      record.headIds = outcome.plan.ids
      touch(record, nowMs)
    end
  end
end
