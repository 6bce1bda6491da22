-- What a call costs each limit.

local function costTo(meter, cost)
  if meter[MECHANISM] == CONCURRENCY then return 1 end
  local byLimit = cost.byLimit
  return byLimit and (byLimit[meter] or byLimit[meter[NAME]]) or cost.units
end

-- What must fit in a limit for the call to pass.
local function needOf(meter, call)
  local cost = costTo(meter, call.cost)
  return call.isPartial and cost > 1 and 1 or cost
end

-- What a limit is charged by a call that passes.
local function chargeTo(meter, call, outcome)
  return call.isPartial and meter[MECHANISM] ~= CONCURRENCY and outcome.granted or costTo(meter, call.cost)
end
