-- The path of every decision: the clock, the limits in force, the verdict, and then a charge or a refusal.

--@include rules/clock
--@include rules/limits
--@include rules/verdict
--@include rules/charge
--@include rules/blocks

local function withhold(record, nowMs, call, pass, outcome)
  outcome.granted = 0
  local isOverRate = measureWaits(record, nowMs, call, outcome)
  if isOverRate and outcome.verdict == LIMITED and call.blockForMs > 0 and pass ~= CHECK then
    -- The like calls after this one find the key blocked.
    outcome.blockedMs, outcome.count = startPenalty(record, nowMs, call), 1
  end
end

-- Decides up to `count` like calls. The outcome is that of the last of those that fare alike, and has their `count`.
local function decide(found, call, clockMs, pass, count)
  local record, nowMs = alignedTo(found, clockMs, call.mode == PEEK)
  local plan, storedText, untilMs = planInForce(record, call.plan, clockMs)
  local outcome = {
    plan = plan,
    storedText = storedText,
    planLifeMs = storedText and untilMs - clockMs or FOREVER,
    verdict = ALLOWED,
    granted = 0,
    blockedMs = 0,
    gauges = {},
    isCharged = false,
    count = count,
  }
  judge(record, nowMs, call, outcome)
  if outcome.verdict == ALLOWED and pass == SPEND and call.mode ~= PEEK then
    outcome.isCharged, outcome.count = true, countThatFit(call, outcome, count)
    charge(record, nowMs, call, outcome)
  else
    withhold(record, nowMs, call, pass, outcome)
  end
  outcome.strikes = strikesOf(record, nowMs)
  if outcome.isCharged and outcome.strikes then arm(record, outcome.strikes, nowMs) end
  return outcome
end

-- Charges every call or none: all are checked, and then all spend or all refuse. Shadow calls refuse only themselves.
-- `decideOne` runs `decide` on the record of the call at an index.
local function decideJointly(calls, decideOne)
  local outcomes, pass = {}, SPEND
  for index, call in ipairs(calls) do
    outcomes[index] = decideOne(index, CHECK)
    local verdict = outcomes[index].verdict
    if verdict >= NEEDS_PERMIT then
      pass = CHECK
    elseif verdict ~= ALLOWED and not call.isShadow and pass == SPEND then
      pass = REFUSE
    end
  end
  if pass == CHECK then return outcomes end
  for index = 1, #calls do outcomes[index] = decideOne(index, pass) end
  return outcomes
end
