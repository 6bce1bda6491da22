-- Which limits are in force on a key.
--
-- The section `limits` holds when they end, the SHA-1 of the rest, and then as JSON the lists for `newPlan` and the
-- text that clients read.

--@include algorithms/plan

local SHA1_SIZE = 40

local plansByContents = {}

local function decodeStoredPlan(contents)
  local checked = bytesAfterNumbers(contents, 1)
  local json = string.sub(checked, SHA1_SIZE + 1)
  expect(redis.sha1hex(json) == string.sub(checked, 1, SHA1_SIZE))
  local limits, text = unpack(cjson.decode(json))
  for _, limit in ipairs(limits) do
    if not KNOWN_MECHANISMS[limit[1]] then raise(UNKNOWN_ALGORITHM) end
  end
  for algorithm in string.gmatch(text, '"algorithm":"([^"]*)"') do
    if not KNOWN_ALGORITHMS[algorithm] then raise(UNKNOWN_ALGORITHM) end
  end
  local plan = newPlan(limits)
  plan.storedText = text
  return plan
end

-- The key's own plan and when it ends, if it has one now. It takes the place of a call's.
local function storedLimitsOf(record, clockMs)
  local contents = record.sections.limits
  local untilMs = contents and unpackNumbers(contents, 1)
  if not untilMs or untilMs <= clockMs then return end
  plansByContents[contents] = plansByContents[contents] or decodeStoredPlan(contents)
  return plansByContents[contents], untilMs
end

-- No JSON clears them.
local function storeLimits(record, json, ttlMs, clockMs)
  if not json and not record.sections.limits then return end
  local untilMs = ttlMs == FOREVER and FOREVER or clockMs + ttlMs
  record.sections.limits = json and packNumbers(untilMs) .. redis.sha1hex(json) .. json or nil
  record.isChanged = true
end
