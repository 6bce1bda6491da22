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

-- Every read gives a gauge: used, phase, extra and run.
local function readCounter(record, slot, limit, t)
  local mechanism, per = limit[MECHANISM], limit[PER]
  if record[slot + EMPTY_AT] > t then
    local used, at, extra, run = record[slot], record[slot + AT], record[slot + EXTRA], record[slot + RUN]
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

-- Every charge takes the gauge, with its run already begun, and returns the phase and the mark. A cost below 0 gives back.
local function chargeCounter(record, slot, limit, t, used, phase, extra, run, cost)
  local mechanism, per = limit[MECHANISM], limit[PER]
  local at, life = t - phase, per - phase
  used = used + cost
  if mechanism == CONTINUOUS then
    at, extra, life = t, phase, divideProduct(used, per, limit[PACE] - 1 - phase, limit[PACE])
  elseif mechanism == STEPPED then
    life = math.ceil(used / limit[PACE]) * per - phase
  elseif used > limit[LIMIT] then
    extra = boundDebt(limit, used, extra + cost)
    if extra > 0 then life = (1 + math.ceil(extra / limit[LIMIT])) * per - phase end
  else
    extra = 0
  end
  record[slot], record[slot + AT], record[slot + EXTRA], record[slot + RUN] = used, at, extra, run
  record[slot + EMPTY_AT] = t + (life < MAX_SPAN_MS and life or MAX_SPAN_MS)
  return phase, 0
end
