-- Opens a record with the slots of a call's limits at fixed places. The slots of other limits are parked in sections.

local function checksumOf(record, lastSlot)
  local sum = record[KEEP_UNTIL] + record[BLOCKED_UNTIL] + record[TIME]
  for slot = FIRST_SLOT, lastSlot, SLOT_WIDTH do
    sum = sum + record[slot] + record[slot + AT] + record[slot + EXTRA] + record[slot + RUN] + record[slot + EMPTY_AT]
  end
  return sum
end

local function blankRecord(plan)
  local record = { plan, plan.prefix, NEVER, NEVER, 0, NEVER, 0, 0, 0, 0, NEVER }
  for slot = FIRST_SLOT + SLOT_WIDTH, TIME + SLOT_WIDTH * #plan.limits, SLOT_WIDTH do
    record[slot], record[slot + AT], record[slot + EXTRA], record[slot + RUN], record[slot + EMPTY_AT] =
      0, 0, 0, 0, NEVER
  end
  return record
end

-- Undoes a clamp made for a reader.
local undoClamp

-- The current key's record, if it has just the plan's slots.
local function decodeRecord(plan, prefix)
  local value = values[current]
  if #value < plan.headSize then return end
  local record = { unpackBytes(plan.format, value) }
  if record[PREFIX] ~= prefix then return end
  if record[PLAN] ~= #value or record[CHECKSUM] ~= checksumOf(record, #record - SLOT_WIDTH) then error('corrupt') end
  record[PLAN] = plan
  return record
end

local layouts
local function useLayouts()
  if layouts then return layouts end
  layouts = {}
  local sections = useSections()
  local plansByPrefix, plansByText = {}, {}
  local noPlan = compile({})
  layouts.noPlan = noPlan

  -- The current key's record, with whatever slots it has, and its sections.
  function layouts.load()
    if not records[current] and values[current] then
      -- A prefix that ends in ! marks stored limits, and so matches no plan's.
      local prefix = string.match(values[current], '^' .. MAGIC .. '[^;!]*[;!]', 5)
      if not plansByPrefix[prefix] then
        local limits = {}
        for id in string.gmatch(string.sub(prefix, #MAGIC + 1), '(%S+) ') do limits[#limits + 1] = { [ID] = id } end
        plansByPrefix[prefix] = compile(limits)
      end
      records[current] = assert(decodeRecord(plansByPrefix[prefix], prefix))
    end
    records[current] = records[current] or blankRecord(noPlan)
    return records[current], sections.state().sections
  end

  -- The key's own limits, if it has any now.
  function layouts.storedPlan(byName)
    local bytes = byName.limits
    if not bytes or sections.numbers(bytes, 1) <= now then return end
    if not plansByText[bytes] then
      local text = string.sub(bytes, 57)
      assert(redis.sha1hex(text) == string.sub(bytes, 17, 56))
      local stored = cjson.decode(text)
      plansByText[bytes] = compile(stored[1])
      plansByText[bytes].storedText, plansByText[bytes].storedUntil = stored[2], sections.numbers(bytes, 1)
    end
    return plansByText[bytes]
  end

  local function park(byName, id, record, slot)
    byName['slot:' .. id] = sections.packNumbers(unpack(record, slot, slot + EMPTY_AT))
  end

  local function unpark(bytes, record, slot)
    record[slot], record[slot + AT], record[slot + EXTRA], record[slot + RUN], record[slot + EMPTY_AT] =
      sections.numbers(bytes, 5)
  end

  local function forget(byName, id)
    byName['slot:' .. id], byName['held:' .. id] = nil, nil
    if byName['list:' .. id] then useSeries().clear(id, FOREVER) end
  end

  -- Calls back with each parked slot that was in use at the record's time, and forgets the rest.
  local function eachParked(record, byName, visit)
    local ids = {}
    for name in pairs(byName) do ids[#ids + 1] = string.match(name, '^slot:(.*)') end
    for _, id in ipairs(ids) do
      local cells = {}
      unpark(byName['slot:' .. id], cells, 1)
      if cells[1 + EMPTY_AT] <= record[TIME] then forget(byName, id) elseif visit then visit(id, cells) end
    end
  end

  local function arrange(record, byName, plan)
    if record[PLAN].prefix ~= plan.prefix then
      for i, limit in ipairs(record[PLAN].limits) do
        park(byName, limit[ID], record, FIRST_SLOT + (i - 1) * SLOT_WIDTH)
      end
      local blank = blankRecord(plan)
      for i = FIRST_SLOT, #blank do record[i] = blank[i] end
      for i, limit in ipairs(plan.limits) do
        local name = 'slot:' .. limit[ID]
        if byName[name] then unpark(byName[name], record, FIRST_SLOT + (i - 1) * SLOT_WIDTH) end
        byName[name] = nil
      end
      eachParked(record, byName)
    end
    record[PLAN], record[PREFIX] = plan, not byName.limits and plan.prefix
  end

  -- Mirrors clamp() in stores/memory/record.ts.
  local function clamp(record, byName)
    local written = record[TIME]
    arrange(record, byName, noPlan)
    eachParked(record, byName, function(id, cells)
      local letter, per = string.match(id, '^(%a)(%d+)')
      if letter == 'c' then
        useConcurrency().clamp(cells, 1, id, written)
      elseif letter == 'w' or letter == 'l' then
        useSliding().clamp(cells, 1, id, tonumber(per), written)
      else
        local ahead = math.max(0, cells[1 + AT] - now)
        cells[1 + AT], cells[1 + EMPTY_AT] = cells[1 + AT] - ahead, cells[1 + EMPTY_AT] - ahead
      end
      park(byName, id, cells, 1)
    end)
    local function shifted(untilMs)
      return untilMs == FOREVER and FOREVER or math.max(NEVER, untilMs - (written - now))
    end
    record[TIME], record[BLOCKED_UNTIL] = now, shifted(record[BLOCKED_UNTIL])
    if byName.block then byName.block = sections.packNumbers(shifted(sections.numbers(byName.block, 1))) end
    changed[current] = true
  end

  local function copy(original)
    local result = {}
    for key, value in pairs(original) do result[key] = value end
    return result
  end

  -- Opens the current key for `plan`, or for its stored limits unless `isOwnPlan`. With no plan its slots stay as they
  -- are.
  function layouts.open(plan, isReadOnly, isOwnPlan)
    local record, byName = layouts.load()
    plan = not isOwnPlan and layouts.storedPlan(byName) or plan or record[PLAN]
    if record[TIME] - now > MAX_SKEW_MS then
      if isReadOnly then
        local index, original, state, wasChanged = current, record, states[current], changed[current]
        undoClamp = function()
          records[index], states[index], changed[index], undoClamp = original, state, wasChanged, nil
        end
        record, byName = copy(record), copy(byName)
        records[index], states[index] = record, { sections = byName, fields = copy(state.fields) }
      end
      clamp(record, byName)
    end
    arrange(record, byName, plan)
    return record, plan
  end

  return layouts
end

-- The current key's record and the limits in force. Most records already have the plan's slots and nothing else.
local function openRecord(plan, isReadOnly, isOwnPlan)
  local record = records[current]
  if not record then
    if values[current] then record = decodeRecord(plan, plan.prefix) else record = blankRecord(plan) end
    records[current] = record
  end
  if record and record[PREFIX] == plan.prefix and record[TIME] - now <= MAX_SKEW_MS then return record, plan end
  return useLayouts().open(plan, isReadOnly, isOwnPlan)
end
