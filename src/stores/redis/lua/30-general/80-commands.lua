-- The operations other than a plain decision, by their codes. An operation's second field is its first key's index.

local commands
local function useCommands()
  if commands then return commands end
  commands = {}

  local function say(value)
    replyLength = replyLength + 1
    reply[replyLength] = value
  end

  -- Fields: key, call, key, call, ... Mirrors decide() in stores/memory/index.ts.
  commands[OP_JOINT] = function(op)
    local start, pass = replyLength, SPEND
    for i = 2, #op, 2 do
      current = op[i]
      local _, verdict = decide(calls[op[i + 1]], 1, CHECK)
      if verdict >= NEEDS_PERMIT then
        pass = CHECK
      elseif verdict ~= ALLOWED and pass == SPEND and not calls[op[i + 1]][CALL_IS_SHADOW] then
        pass = REFUSE
      end
    end
    for i = replyLength, start + 1, -1 do reply[i] = nil end
    replyLength = start
    for i = 2, #op, 2 do
      current = op[i]
      decide(calls[op[i + 1]], 1, pass)
    end
  end

  -- Fields: key, call, call, ...
  commands[OP_IN_TURN] = function(op)
    for i = 3, #op do
      local _, verdict = decide(calls[op[i]], 1, SPEND)
      if verdict ~= ALLOWED then return end
    end
  end

  -- The rest say first whether the record could be read.
  local function define(code, run)
    commands[code] = function(op)
      say(faults[current] == 'newer' and NEWER_FORMAT or ALLOWED)
      if faults[current] ~= 'newer' then run(op) end
    end
  end

  local function liftPenalty(record)
    local sections = useSections()
    local manual = sections.state().sections.block
    local untilMs = manual and sections.numbers(manual, 1) or NEVER
    if record[BLOCKED_UNTIL] ~= untilMs then record[BLOCKED_UNTIL], changed[current] = untilMs, true end
  end

  -- Says whether the slot changed. Mirrors adjust() in stores/memory/record.ts.
  local function adjustSlot(record, slot, limit, t, change, chargedRun, mark, label)
    local mechanism = limit[MECHANISM]
    local used, phase, extra, run = readSlot(record, slot, limit, t)
    if mechanism == CONCURRENCY then
      local wasHeld = useConcurrency().release(record, slot, limit, t, mark)
      if change < 0 or (not wasHeld and used >= limit[LIMIT]) then return wasHeld end
      run = mark
    elseif change > 0 then
      change = math.min(change, MAX_USED - used)
      if change <= 0 then return false end
    else
      if run ~= chargedRun then return false end
      if mechanism == SLIDING and not useSliding().giveBack(record, slot, limit, t, used, -change, mark) then
        return false
      end
      if used + change <= 0 then record[slot + EMPTY_AT] = NEVER end
      if used + change <= 0 or mechanism == SLIDING then return true end
    end
    chargeSlot(record, slot, limit, t, used, phase, extra, run == 0 and stamp or run, change, label)
    return true
  end

  -- Fields: key, plan, lifts a block, label, and for each limit its change, run and mark.
  define(OP_ADJUST, function(op)
    local record, plan = openRecord(plans[op[3]], false, true)
    local t = math.max(now, record[TIME])
    stamp = stamp + 1
    for i, limit in ipairs(plan.limits) do
      local slot, change = FIRST_SLOT + (i - 1) * SLOT_WIDTH, op[3 + 3 * i]
      if change ~= 0 and adjustSlot(record, slot, limit, t, change, op[4 + 3 * i], op[5 + 3 * i], op[5]) then
        record[TIME], changed[current] = t, true
      end
    end
    if op[4] and record[BLOCKED_UNTIL] ~= NEVER then liftPenalty(record) end
  end)

  define(OP_RESET, function()
    local _, byName = useLayouts().load()
    local kept = {}
    for name, bytes in pairs(byName) do
      if name == 'limits' or string.find(name, '^receipt:') then kept[name] = bytes end
    end
    records[current] = blankRecord(layouts.noPlan)
    records[current][PREFIX] = false
    states[current] = { sections = kept, fields = {}, isReset = true }
    changed[current] = changed[current] or values[current] or types[current] or faults[current]
  end)

  -- Fields: key, duration.
  define(OP_BLOCK, function(op)
    local record = useLayouts().open(nil, false, true)
    local byName, t = states[current].sections, math.max(now, record[TIME])
    local untilMs = op[3] == FOREVER and FOREVER or t + op[3]
    byName.block = sections.packNumbers(math.max(untilMs, byName.block and sections.numbers(byName.block, 1) or NEVER))
    record[TIME], record[BLOCKED_UNTIL], changed[current] = t, math.max(untilMs, record[BLOCKED_UNTIL]), true
  end)

  define(OP_UNBLOCK, function()
    local record, byName = useLayouts().load()
    byName.block = nil
    liftPenalty(record)
  end)

  -- Fields: key, the limits as text or false, their lifetime.
  define(OP_SET_LIMITS, function(op)
    local record, byName = useLayouts().load()
    if not op[3] and not byName.limits then return end
    local untilMs = op[4] == FOREVER and FOREVER or now + op[4]
    byName.limits = op[3] and sections.packNumbers(untilMs) .. redis.sha1hex(op[3]) .. op[3] or nil
    record[PREFIX], changed[current] = false, true
  end)

  define(OP_GET_LIMITS, function()
    local _, byName = useLayouts().load()
    local plan = layouts.storedPlan(byName)
    say(plan and plan.storedText or 0)
  end)

  -- Fields: key, plan, max, offset. Says how many entries follow, or -1 if there is no log.
  define(OP_HISTORY, function(op)
    local record, plan = openRecord(plans[op[3]], true)
    local t, log, isLive = math.max(now, record[TIME])
    for i, limit in ipairs(plan.limits) do
      if limit[MECHANISM] == SLIDING and limit[PACE] == 0 and (not log or limit[PER] > log[PER]) then
        log, isLive = limit, record[FIRST_SLOT + (i - 1) * SLOT_WIDTH + EMPTY_AT] > t
      end
    end
    say(log and 0 or -1)
    local countAt, toSkip = replyLength, op[5]
    local list = isLive and useSeries().open(log[ID]) or { first = 0, finish = 0 }
    for index = list.finish - 1, list.first, -1 do
      local time, cost, label = series.read(list, 1, index)
      assert(time <= t and cost >= 0 and cost <= MAX_USED and not string.find(label, '[^!-~]'))
      if time <= t - log[PER] or reply[countAt] == op[4] then break end
      if cost > 0 and toSkip > 0 then
        toSkip = toSkip - 1
      elseif cost > 0 then
        reply[countAt] = reply[countAt] + 1
        say(time)
        say(cost)
        say(label ~= '' and label or 0)
      end
    end
    if undoClamp then undoClamp() end
  end)

  return commands
end
