-- Puts the general path's results as reply.ts reads them. Text starts with a letter, or some clients would parse it.

local function say(results, ...)
  local length, words = #results, { ... }
  for index = 1, #words do results[length + index] = words[index] end
end

local function sayOutcome(results, call, outcome)
  local isCharged, storedText, strikes = outcome.isCharged, outcome.storedText, outcome.strikes
  local flags = (isCharged and IS_CHARGED or 0) + (storedText and HAS_STORED_LIMITS or 0)
    + (strikes and HAS_STRIKES or 0)
  results[#results + 1] = outcome.verdict + flags + outcome.count * PER_CALL
  if storedText then say(results, storedText, math.min(outcome.planLifeMs, MAX_SPAN_MS)) end
  if strikes then say(results, strikes.count, strikes.blockId) end
  if not isCharged then
    results[#results + 1] = math.min(outcome.blockedMs, MAX_SPAN_MS)
  elseif call.isPartial then
    results[#results + 1] = outcome.granted
  end
  for index = 1, #outcome.gauges do
    local gauge = outcome.gauges[index]
    local length = #results
    results[length + 1], results[length + 2], results[length + 3] = gauge.used, gauge.phase, gauge.lifeMs
    if gauge.endMs then results[length + 4], results[length + 5], length = gauge.startMs, gauge.endMs, length + 2 end
    if not isCharged then
      results[length + 4] = gauge.extra
    elseif call.mode == HOLD then
      results[length + 4], results[length + 5] = gauge.run, gauge.mark
    end
  end
end

local function sayHistory(results, entries, cursor)
  if not entries then return say(results, NO_LOG) end
  say(results, #entries)
  for _, entry in ipairs(entries) do
    local timeMs, cost, label = unpack(entry)
    say(results, timeMs, cost, label ~= '' and label or 0)
  end
  if cursor then say(results, cursor.finish, cursor.run, cursor.offset) else say(results, 0) end
end
