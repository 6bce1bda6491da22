-- What a call costs each limit.

local function costTo(meter, cost)
  if meter[MECHANISM] == CONCURRENCY then return 1 end
  local byLimit = cost.byLimit
  return byLimit and (byLimit[meter] or byLimit[meter[NAME]]) or cost.units
end

-- The units of a limit that the call must leave: its headroom of them, rounded down.
local function reserveOf(meter, call)
  if not call.headroom then return 0 end
  -- 0.29 * 100 falls short of 29, but 29 / 100 is 0.29, so division has the last word.
  local units = math.floor(meter[LIMIT] * call.headroom + 0.5)
  return units / meter[LIMIT] > call.headroom and units - 1 or units
end

-- What must fit in a limit for the call to pass.
local function needOf(meter, call)
  local cost = costTo(meter, call.cost)
  return (call.isPartial and cost > 1 and 1 or cost) + reserveOf(meter, call)
end

-- What a limit is charged by a call that passes.
local function chargeTo(meter, call, outcome)
  return call.isPartial and meter[MECHANISM] ~= CONCURRENCY and outcome.granted or costTo(meter, call.cost)
end
