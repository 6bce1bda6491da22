-- The general path of a decision on Redis. Mirrors decide() in stores/memory/table.ts.

-- For each limit of the call in hand: used, phase, extra, run and need, at the same places as its slot.
local gauges = { 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 }

-- Decides up to `count` like calls on the current key, and adds one result for as many as fare alike.
-- Returns how many that is, and their verdict.
local function decide(call, count, pass)
  local reply, gauges, length = reply, gauges, replyLength + 1
  if faults[current] == 'newer' then
    reply[length], replyLength = NEWER_FORMAT + count * PER_CALL, length
    return count, NEWER_FORMAT
  end
  local mode, cost, costs, isPartial = call[CALL_MODE], call[CALL_COST], call[CALL_COSTS], call[CALL_IS_PARTIAL]
  local record, plan = openRecord(plans[call[CALL_PLAN]], mode == PEEK)
  local limits, t = plan.limits, record[TIME]
  if t < now then t = now end

  local verdict = record[BLOCKED_UNTIL] > t and BLOCKED or ALLOWED
  local granted, fitting, isOverRate, slot = cost, count, false, FIRST_SLOT
  for i = 1, #limits do
    local limit = limits[i]
    local mechanism = limit[MECHANISM]
    local used, phase, extra, run = readSlot(record, slot, limit, t)
    local need, left = cost, limit[LIMIT] - used
    if mechanism == CONCURRENCY then
      need = 1
      if mode == CONSUME then verdict = NEEDS_PERMIT end
    elseif costs then
      local planCosts = not plan.storedText and call[CALL_PLAN_COSTS]
      need = planCosts and planCosts[limit[ID]] or costs[limit[NAME]] or cost
    elseif isPartial then
      need, granted = math.min(cost, 1), math.min(granted, left)
    end
    if need > left then
      verdict = math.max(verdict, need > limit[LIMIT] and TOO_LARGE or LIMITED)
      isOverRate = isOverRate or mechanism ~= CONCURRENCY
    elseif fitting > 1 and need > 0 then
      -- A log needs an entry for each call.
      fitting = mechanism == SLIDING and limit[PACE] == 0 and 1 or math.min(fitting, floor(left / need))
    end
    gauges[slot], gauges[slot + 1], gauges[slot + 2], gauges[slot + 3], gauges[slot + 4] = used, phase, extra, run, need
    slot = slot + SLOT_WIDTH
  end

  local head, flags = length, verdict
  if plan.storedText then
    flags, length = flags + HAS_STORED_LIMITS, length + 2
    reply[length - 1], reply[length] = plan.storedText, math.min(plan.storedUntil - now, MAX_SPAN_MS)
  end
  local isCharged = verdict == ALLOWED and pass == SPEND and mode ~= PEEK
  if isCharged then
    flags, count, stamp = flags + IS_CHARGED, fitting, stamp + 1
    if isPartial then
      length = length + 1
      reply[length] = granted
    end
  else
    local blockFor = call[CALL_BLOCK_FOR]
    if blockFor and verdict == LIMITED and isOverRate and pass ~= CHECK then
      -- The like calls after this one find the key blocked.
      record[TIME], record[BLOCKED_UNTIL], changed[current], count =
        t, blockFor == FOREVER and FOREVER or t + blockFor, true, 1
    end
    if record[BLOCKED_UNTIL] > t then
      flags, length = flags + HAS_BLOCK, length + 1
      reply[length] = math.min(record[BLOCKED_UNTIL] - t, MAX_SPAN_MS)
    end
  end

  slot = FIRST_SLOT
  for i = 1, #limits do
    local limit = limits[i]
    local mechanism = limit[MECHANISM]
    local used, phase, extra, run, need =
      gauges[slot], gauges[slot + 1], gauges[slot + 2], gauges[slot + 3], gauges[slot + 4]
    if isCharged and need > 0 then
      local amount = isPartial and mechanism ~= CONCURRENCY and granted or need * count
      if run == 0 then run = stamp end
      local mark
      phase, mark = chargeSlot(record, slot, limit, t, used, phase, extra, run, amount, call[CALL_LABEL])
      record[TIME], changed[current] = t, true
      reply[length + 1], reply[length + 2], length = used + amount, phase, length + 2
      if mode == HOLD then
        reply[length + 1], reply[length + 2], length = run, mark or useSliding().markOf(limit), length + 2
      end
    else
      local excess = used + need - limit[LIMIT]
      if mechanism == SLIDING and excess > 0 and excess <= used then
        extra = useSliding().timeToFree(record, slot, limit, t, used, excess)
      end
      reply[length + 1], reply[length + 2], reply[length + 3] = used, phase, extra
      reply[length + 4], length = used > 0 and record[slot + EMPTY_AT] - t or 0, length + 4
    end
    slot = slot + SLOT_WIDTH
  end
  reply[head], replyLength = flags + count * PER_CALL, length
  if undoClamp then undoClamp() end
  return count, verdict
end
