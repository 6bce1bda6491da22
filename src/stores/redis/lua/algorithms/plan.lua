--@include algorithms/meter

local NO_LIMITS = { meters = {}, ids = {} }

local function addMeter(plan, meter)
  plan.meters[#plan.meters + 1], plan.ids[#plan.ids + 1] = meter, meter[ID]
  if meter[MECHANISM] == CONCURRENCY then plan.hasConcurrency = true end
  local longest = plan.longestLog
  if isLog(meter) and (not longest or meter[PER_MS] > longest[PER_MS]) then plan.longestLog = meter end
end

-- The limits of a call, from the lists that wire.ts makes of them. Stored limits are kept in the same form.
local function newPlan(limits)
  local plan = { meters = {}, ids = {} }
  for _, limit in ipairs(limits) do
    -- The first place is for the lean path, which links its meters.
    local meter = { false, unpack(limit) }
    meter[ALIGNMENT] = meter[ALIGNMENT] and TO_EPOCH or TO_FIRST_CALL
    meter.algorithm = algorithmOfId(meter[ID])
    addMeter(plan, meter)
  end
  return plan
end
