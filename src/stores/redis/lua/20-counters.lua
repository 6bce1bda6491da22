-- The fixed window and the buckets. Mirrors algorithms/exact.ts and algorithms/counters.ts.

-- The quotient and remainder of (a * b + c) / divisor, exact where the product passes 2^53.
local function divideProduct(a, b, c, divisor)
  local quotient, remainder = 0, a * b
  if remainder >= FOREVER then
    -- Long multiplication, a bit of `b` at a time, with every partial sum kept below twice the divisor.
    local wholes, rest = floor(a / divisor), a % divisor
    remainder = 0
    while b > 0 do
      if b % 2 == 1 then
        quotient, remainder = quotient + wholes, remainder + rest
        if remainder >= divisor then quotient, remainder = quotient + 1, remainder - divisor end
      end
      b, wholes, rest = floor(b / 2), wholes * 2, rest * 2
      if rest >= divisor then wholes, rest = wholes + 1, rest - divisor end
    end
  end
  remainder = remainder + c
  local left = remainder % divisor
  return quotient + (remainder - left) / divisor, left
end

local function boundDebt(limit, used, debt)
  return limit[LIMIT] == 0 and 0 or math.max(0, math.min(debt, used - limit[LIMIT]))
end

-- A slot's numbers in; the gauge at `t` out: used, phase, extra and run.
local function readCounter(limit, t, used, at, extra, run, emptyAt)
  local mechanism, per = limit[MECHANISM], limit[PER]
  if emptyAt > t then
    if mechanism == CONTINUOUS then
      local gained, part = divideProduct(t - at, limit[PACE], extra, per)
      if used > gained then return used - gained, part, 0, run end
    else
      local elapsed = limit[IS_EPOCH_ALIGNED] and t - at + at % per or t - at
      local phase = elapsed % per
      if mechanism == STEPPED then
        used, extra = used - (elapsed - phase) / per * limit[PACE], 0
      else
        if extra > 0 then extra = boundDebt(limit, used, extra) end
        if elapsed >= per then
          used, run = extra - ((elapsed - phase) / per - 1) * limit[LIMIT], 0
          extra = boundDebt(limit, used, used)
        end
      end
      if used > 0 then return used, phase, extra, run end
    end
  end
  return 0, mechanism ~= CONTINUOUS and limit[IS_EPOCH_ALIGNED] and t % per or 0, 0, 0
end

-- A gauge whose count has just moved by `change` in; the slot's at, extra and emptyAt out.
local function saveCounter(limit, t, used, phase, extra, change)
  local mechanism, per = limit[MECHANISM], limit[PER]
  local at, life = t - phase, per - phase
  if mechanism == CONTINUOUS then
    at, extra, life = t, phase, divideProduct(used, per, limit[PACE] - 1 - phase, limit[PACE])
  elseif mechanism == STEPPED then
    life = math.ceil(used / limit[PACE]) * per - phase
  elseif used > limit[LIMIT] then
    extra = boundDebt(limit, used, extra + change)
    if extra > 0 then life = (1 + math.ceil(extra / limit[LIMIT])) * per - phase end
  else
    extra = 0
  end
  return at, extra, t + (life < MAX_SPAN_MS and life or MAX_SPAN_MS)
end
