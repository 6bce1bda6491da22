--@include algorithms/meter

-- The limits of a call, from the lists that wire.ts makes of them. Stored limits are kept in the same form.
local function newPlan(limits)
  local plan = { meters = {}, ids = {} }
  for index, limit in ipairs(limits) do
    -- The first place is for the lean path, which links its meters.
    local meter = { false, unpack(limit) }
    meter[ALIGNMENT] = meter[ALIGNMENT] and TO_EPOCH or TO_FIRST_CALL
    meter.algorithm = algorithmOfId(meter[ID])
    plan.meters[index], plan.ids[index] = meter, meter[ID]
    if meter[MECHANISM] == CONCURRENCY then plan.hasConcurrency = true end
    local longest = plan.longestLog
    if isLog(meter) and (not longest or meter[PER_MS] > longest[PER_MS]) then plan.longestLog = meter end
  end
  return plan
end
