-- Asks the client for periods that its batch lacks. periods.ts reads the question.
--
-- It is a fault that holds back a key's operations from that one on. Those before it stand, and the batch goes on with
-- its other keys: starting again for each would use up its steps before it could ask.

--@include rules/limits

-- The key's index, the calendar that is needed now, and then all those of its stored limits.
local function questionFor(index, calendarKey, storedPlan)
  local words = { NEEDS_PERIODS, index, calendarKey }
  for _, meter in ipairs(storedPlan.meters) do words[#words + 1] = meter[CALENDAR_KEY] end
  return table.concat(words, '|')
end

-- Gives the result of `attempt`, or nothing if that lacks a period. It must read its limits before it charges any.
local function unlessLacking(batch, attempt, ...)
  local isDone, result = pcall(attempt, ...)
  if isDone then return result end
  if type(result) ~= 'table' or not result.calendarKey then raise(result) end
  local index = batch.blamed
  local storedPlan = planInForce(batch.records[index], NO_LIMITS, batch.clockMs)
  batch.questions[index] = questionFor(index, result.calendarKey, storedPlan)
end

-- All that there is to ask about a joint decision's keys, if anything. Its other keys wait too, to keep their order.
local function jointQuestion(batch, keys)
  local questions = {}
  for _, index in ipairs(keys) do questions[#questions + 1] = batch.questions[index] end
  if #questions == 0 then return end
  for _, index in ipairs(keys) do batch.questions[index] = batch.questions[index] or NEEDS_PERIODS end
  return table.concat(questions, ';')
end
