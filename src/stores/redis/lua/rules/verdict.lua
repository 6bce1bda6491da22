-- Whether a call passes, and if not, how long it must wait. Nothing here changes a record.

--@include rules/cost
--@include rules/slots

-- Reads every limit of the outcome's plan, and sets its verdict and what would be granted.
local function judge(record, nowMs, call, outcome)
  local plan, gauges, blockedMs = outcome.plan, outcome.gauges, record.blockedUntilMs - nowMs
  local verdict, granted = blockedMs > 0 and BLOCKED or ALLOWED, call.cost.units
  for index = 1, #plan.meters do
    local meter = plan.meters[index]
    gauges[index] = meter.algorithm.read(record, meter, slotOf(record, meter), nowMs)
    local need, left = needOf(meter, call), meter[LIMIT] - gauges[index].used
    if need > left then verdict = math.max(verdict, need > meter[LIMIT] and TOO_LARGE or LIMITED) end
    if call.isPartial and meter[MECHANISM] ~= CONCURRENCY then
      granted = math.min(granted, left - reserveOf(meter, call))
    end
  end
  if verdict == ALLOWED and call.mode ~= PEEK and isOutOfSlots(record, plan, gauges, nowMs) then
    verdict = TOO_MANY_LIMITS
  end
  outcome.verdict = plan.hasConcurrency and call.mode == CONSUME and NEEDS_PERMIT or verdict
  outcome.blockedMs, outcome.granted = blockedMs > 0 and blockedMs or 0, granted
  countSteps(record, #gauges)
end

-- Readies the gauges of a call that was not charged for the working out of waits. Says whether a rate limit would be
-- in its way with no headroom too.
local function measureWaits(record, nowMs, call, outcome)
  local isOverRate = false
  for index, meter in ipairs(outcome.plan.meters) do
    local gauge = outcome.gauges[index]
    local excess = gauge.used + needOf(meter, call) - meter[LIMIT]
    if excess > 0 and excess <= gauge.used and meter[MECHANISM] ~= CONCURRENCY then
      local measureWait = meter.algorithm.measureWait
      if measureWait then measureWait(record, meter, slotOf(record, meter), nowMs, gauge, excess) end
      isOverRate = isOverRate or excess > reserveOf(meter, call)
    end
  end
  return isOverRate
end
