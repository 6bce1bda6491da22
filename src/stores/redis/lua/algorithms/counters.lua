-- The algorithms whose whole state is a count and a time: the fixed window and the buckets.
-- They take and give plain numbers, so that the lean path can use them too.

--@include algorithms/exact

-- A limit of 0 would never pay a debt, so it has none.
local function boundDebt(meter, used, debt)
  return meter[LIMIT] == 0 and 0 or math.max(0, math.min(debt, used - meter[LIMIT]))
end

-- A slot's numbers in; the gauge at `nowMs` out: used, phase, extra and run.
local function readCounter(meter, nowMs, used, at, extra, run, emptyAt)
  local mechanism, perMs = meter[MECHANISM], meter[PER_MS]
  if mechanism == CONTINUOUS then
    if emptyAt <= nowMs then return 0, 0, 0, 0 end
    local gained, part = divideProduct(nowMs - at, meter[REFILL], extra, perMs)
    if used > gained then return used - gained, part, 0, run end
    return 0, 0, 0, 0
  end
  local isEpochAligned = meter[ALIGNMENT] == TO_EPOCH
  if emptyAt > nowMs then
    -- A clamp, or another alignment, may have left `at` inside a step.
    local elapsedMs = isEpochAligned and nowMs - at + at % perMs or nowMs - at
    local phase = elapsedMs % perMs
    local steps = (elapsedMs - phase) / perMs
    if mechanism == STEPPED then
      used, extra = used - steps * meter[REFILL], 0
    else
      if extra > 0 then extra = boundDebt(meter, used, extra) end
      if steps > 0 then
        used, run = extra - (steps - 1) * meter[LIMIT], 0
        extra = boundDebt(meter, used, used)
      end
    end
    if used > 0 then return used, phase, extra, run end
  end
  return 0, isEpochAligned and nowMs % perMs or 0, 0, 0
end

-- A gauge whose count has just moved by `change` in; the slot's at, extra and emptyAt out.
local function saveCounter(meter, nowMs, used, phase, extra, change)
  local mechanism, perMs = meter[MECHANISM], meter[PER_MS]
  local at, lifeMs = nowMs - phase, perMs - phase
  if mechanism == CONTINUOUS then
    at, extra, lifeMs = nowMs, phase, divideProduct(used, perMs, meter[REFILL] - 1 - phase, meter[REFILL])
  elseif mechanism == STEPPED then
    lifeMs = math.ceil(used / meter[REFILL]) * perMs - phase
  elseif used > meter[LIMIT] then
    extra = boundDebt(meter, used, extra + change)
    if extra > 0 then lifeMs = (1 + math.ceil(extra / meter[LIMIT])) * perMs - phase end
  else
    extra = 0
  end
  return at, extra, nowMs + (lifeMs < MAX_SPAN_MS and lifeMs or MAX_SPAN_MS)
end
