-- Which limits are in force on a key.
--
-- The sections `limits` and `merges` each hold when they end, the SHA-1 of the rest, and then their contents. Those of
-- `limits` are JSON from stored-limits.ts; those of `merges` are for each name its end, the name and such JSON.

--@include algorithms/plan

local SHA1_SIZE = 40
local MERGE_FORMAT = '<dI2c0I4c0'
local STEPS_PER_MERGE = 3
local STEPS_PER_DECODED_LIMIT = 4

-- What has been read in this batch, by its bytes.
local decoded = {}

local function seal(untilMs, contents)
  return packNumbers(untilMs) .. redis.sha1hex(contents) .. contents
end

local function unseal(section)
  local checked = bytesAfterNumbers(section, 1)
  local contents = string.sub(checked, SHA1_SIZE + 1)
  expect(redis.sha1hex(contents) == string.sub(checked, 1, SHA1_SIZE))
  return contents
end

-- A part of what is stored: `plan`, and the `text` that clients read. If the JSON has two of each, the first are for
-- release 0.1.0.
local function decodePart(record, json)
  local forms = cjson.decode(json)
  local limits, text = forms[3] or forms[1], forms[4] or forms[2]
  for _, limit in ipairs(limits) do
    if not KNOWN_MECHANISMS[limit[1]] then raise(UNKNOWN_ALGORITHM) end
  end
  for algorithm in string.gmatch(text, '"algorithm":"([^"]*)"') do
    if not KNOWN_ALGORITHMS[algorithm] then raise(UNKNOWN_ALGORITHM) end
  end
  countSteps(record, STEPS_PER_DECODED_LIMIT * #limits)
  return { plan = newPlan(limits), text = string.sub(text, 2) }
end

local function liveMerges(record, clockMs)
  local section, merges, position = record.sections.merges, {}, 1
  local contents = section and unseal(section) or ''
  while position <= #contents do
    local untilMs, name, json
    untilMs, name, json, position = struct.unpack(MERGE_FORMAT, contents, position)
    if untilMs > clockMs then merges[#merges + 1] = { untilMs = untilMs, name = name, json = json } end
    countSteps(record, STEPS_PER_MERGE)
  end
  return merges
end

-- A merge takes the place of the limit of its name, or else comes last. The rest keep their meters, which costs name.
local function withMerges(base, merges)
  local plan, byName = { meters = {}, ids = {} }, {}
  local function place(merge)
    if not merge.isPlaced and merge.meter then addMeter(plan, merge.meter) end
    merge.isPlaced = true
  end
  for _, merge in ipairs(merges) do byName[merge.name] = merge end
  for _, meter in ipairs(base.meters) do
    if byName[meter[NAME]] then place(byName[meter[NAME]]) else addMeter(plan, meter) end
  end
  for _, merge in ipairs(merges) do place(merge) end
  return plan
end

-- What applies to a call. If the key has stored limits now: also their text for clients, and their soonest end.
local function planInForce(record, callPlan, clockMs)
  local section = record.sections.limits
  if not section and not record.sections.merges then return callPlan end
  local plan, texts, untilMs = callPlan, {}, section and unpackNumbers(section, 1)
  if untilMs and untilMs > clockMs then
    decoded[section] = decoded[section] or decodePart(record, unseal(section))
    plan, texts[1] = decoded[section].plan, decoded[section].text
  else
    untilMs = FOREVER
  end
  local merges = liveMerges(record, clockMs)
  for _, merge in ipairs(merges) do
    local part = decoded[merge.json] or decodePart(record, merge.json)
    decoded[merge.json], merge.meter = part, part.plan.meters[1]
    texts[#texts + 1], untilMs = part.text, math.min(untilMs, merge.untilMs)
  end
  if #texts == 0 then return callPlan end
  local text = 'p[' .. table.concat(texts, ',') .. ']'
  -- It goes back with every outcome.
  countSteps(record, #text / BYTES_PER_STEP)
  return #merges > 0 and withMerges(plan, merges) or plan, text, untilMs
end

-- Replaces all that is stored, merges too. No JSON clears it.
local function storeLimits(record, json, ttlMs, clockMs)
  if not json and not record.sections.limits and not record.sections.merges then return end
  record.sections.limits = json and seal(endOf(ttlMs, clockMs), json) or nil
  record.sections.merges, record.isChanged = nil, true
end

-- Stores pairs of a name and JSON in place of any merges of those names. If the key would have too many, it changes
-- nothing and says no.
local function mergeLimits(record, additions, ttlMs, clockMs)
  local merges, indexes = liveMerges(record, clockMs), {}
  for index, merge in ipairs(merges) do indexes[merge.name] = index end
  for _, pair in ipairs(additions) do
    merges[indexes[pair[1]] or #merges + 1] = { untilMs = endOf(ttlMs, clockMs), name = pair[1], json = pair[2] }
  end
  if #merges > MAX_MERGES then return false end
  local packed, lastUntilMs = {}, NEVER
  for index, merge in ipairs(merges) do
    packed[index] = struct.pack(MERGE_FORMAT, merge.untilMs, #merge.name, merge.name, #merge.json, merge.json)
    lastUntilMs = math.max(lastUntilMs, merge.untilMs)
  end
  countSteps(record, #merges)
  record.sections.merges, record.isChanged = seal(lastUntilMs, table.concat(packed)), true
  return true
end
