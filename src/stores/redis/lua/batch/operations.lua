-- Runs a batch's operations on its records. An operation is a list: its code, its key's index, and then its own fields,
-- as commands.ts and batch.ts write them. Its result is a FAULT and the reason, or as each function here says.

--@include record/load
--@include rules/decide
--@include batch/periods
--@include batch/results

-- A step is about as much work as reading a hash field. A batch that has taken this many stops, and its client sends
-- the rest again. One decision is never split.
local MAX_STEPS = 4000

local function recordAt(batch, index)
  -- An error is blamed on the record that was last asked for.
  batch.blamed = index
  local record = batch.records[index]
    or loadRecord(batch.keys[index], batch.values[index], batch.damaged[index], batch.work)
  batch.records[index] = record
  return record
end

-- There is always time for one result, so that every batch gets somewhere.
local function hasTime(batch)
  return batch.work.steps < MAX_STEPS or #batch.results == 0
end

-- If a key has a fault, says so in place of a result.
local function sayFault(batch, index)
  local fault = batch.faults[index] or batch.questions[index]
  if fault then say(batch.results, FAULT, fault) end
  return fault
end

-- The same call, `count` times on each of some neighbouring keys. Outcomes, each for as many calls as fared alike.
local function decideOnKeys(batch, firstKey, lastKey, callNumber, count)
  local call = batch.calls[callNumber]
  for index = firstKey, lastKey do
    local isDoneByLeanPath = batch.values[index] == true
    local left = isDoneByLeanPath and 0 or count
    while left > 0 and hasTime(batch) and not sayFault(batch, index) do
      local outcome = unlessLacking(batch, decide, recordAt(batch, index), call, batch.clockMs, SPEND, left)
      if not outcome then
        sayFault(batch, index)
        break
      end
      sayOutcome(batch.results, call, outcome)
      left = left - outcome.count
    end
  end
end

local STEPS_PER_STORED_LIMIT = 3

-- Loads a joint decision's records, and says whether there is time to decide it with all that they hold.
local function hasTimeToJoin(batch, keys)
  -- The first is not held to account for the steps of a run that a fault ended.
  local lastStep = MAX_STEPS + (#batch.results == 0 and batch.work.steps or 0)
  for _, index in ipairs(keys) do
    local record = recordAt(batch, index)
    countSteps(record, STEPS_PER_STORED_LIMIT * #planInForce(record, NO_LIMITS, batch.clockMs).meters)
    if batch.work.steps >= lastStep then return false end
  end
  return true
end

-- Pairs of a key and a call, decided as one. An outcome for each, or TOO_MUCH_TO_JOIN.
local function decideAsOne(batch, ...)
  local fields, keys, calls = { ... }, {}, {}
  local isDoneByLeanPath = batch.values[fields[1]] == true
  if isDoneByLeanPath then return end
  for index = 1, #fields / 2 do
    keys[index], calls[index] = fields[2 * index - 1], batch.calls[fields[2 * index]]
    if batch.faults[keys[index]] then return sayFault(batch, keys[index]) end
  end
  local question = jointQuestion(batch, keys)
  if question then return say(batch.results, FAULT, question) end
  if not hasTimeToJoin(batch, keys) then
    -- Behind other work it is left, and so comes first in the next batch.
    if #batch.results == 0 then say(batch.results, TOO_MUCH_TO_JOIN) end
    return
  end
  local function decideOne(index, pass)
    return decide(recordAt(batch, keys[index]), calls[index], batch.clockMs, pass, 1)
  end
  local outcomes = unlessLacking(batch, decideJointly, calls, decideOne)
  if not outcomes then
    for index = 1, #keys do unlessLacking(batch, decideOne, index, CHECK) end
    return say(batch.results, FAULT, jointQuestion(batch, keys))
  end
  for index, outcome in ipairs(outcomes) do sayOutcome(batch.results, calls[index], outcome) end
end

-- Calls on one key, in order, as far as the first refusal or the batch's last step. DONE, and their outcomes.
local function decideInTurn(batch, index, ...)
  if sayFault(batch, index) then return end
  local record = recordAt(batch, index)
  for turn, callNumber in ipairs({ ... }) do
    local call, outcome = batch.calls[callNumber]
    if turn == 1 then
      outcome = unlessLacking(batch, decide, record, call, batch.clockMs, SPEND, 1)
      if not outcome then return sayFault(batch, index) end
      say(batch.results, DONE)
    else
      outcome = decide(record, call, batch.clockMs, SPEND, 1)
    end
    sayOutcome(batch.results, call, outcome)
    if outcome.verdict ~= ALLOWED or not hasTime(batch) then return end
  end
end

-- Forgets a key's usage, its block and its strikes. Its stored limits and receipts stay.
local function reset(batch, index, record)
  local fresh = newRecord(record.key, record.work)
  for name, contents in pairs(record.sections) do
    if name == 'limits' or name == 'merges' or string.find(name, '^receipt:') then fresh.sections[name] = contents end
  end
  local isInRedis = record.keepUntilMs ~= NEVER or record.isReplaced
  fresh.isHash, fresh.isReplaced, fresh.isChanged = record.isHash, isInRedis, isInRedis or record.isChanged
  batch.records[index] = fresh
end

-- These two are built only for an operation that needs them.
local function buildAdjust()
  --@include rules/adjust
  return adjust
end

local function buildHistory()
  --@include rules/history
  return historyOf
end

-- The other operations on one key. DONE, and then whatever they have to tell.
local function runOnKey(batch, code, index, ...)
  if sayFault(batch, index) then return end
  local record, results, clockMs = recordAt(batch, index), batch.results, batch.clockMs
  results[#results + 1] = DONE
  if code == OP_ADJUST then
    local planNumber, changes, liftsBlock, afterBlockId, label = ...
    buildAdjust()(record, batch.plans[planNumber], changes, liftsBlock, afterBlockId, label, clockMs)
  elseif code == OP_RESET then
    reset(batch, index, record)
  elseif code == OP_BLOCK then
    local durationMs = ...
    block(record, durationMs, clockMs)
  elseif code == OP_UNBLOCK then
    unblock(record, clockMs)
  elseif code == OP_SET_LIMITS then
    local json, ttlMs = ...
    storeLimits(record, json, ttlMs, clockMs)
  elseif code == OP_MERGE_LIMITS then
    local additions, ttlMs = ...
    say(results, mergeLimits(record, additions, ttlMs, clockMs) and 1 or 0)
  elseif code == OP_GET_LIMITS then
    local _, storedText = planInForce(record, NO_LIMITS, clockMs)
    say(results, storedText or 0)
  elseif code == OP_HAS_USAGE then
    say(results, hasUsage(record, clockMs) and 1 or 0)
  elseif code == OP_HISTORY then
    local planNumber, max, cursor = ...
    sayHistory(results, buildHistory()(record, batch.plans[planNumber], max, cursor, clockMs))
  end
end

-- Starts from what Redis has, so it can be run again once a fault is known.
local function runOperations(batch, operations)
  batch.records, batch.results, batch.questions, batch.clockMs = {}, {}, {}, batch.redisMs
  for _, operation in ipairs(operations) do
    local code = operation[1]
    if not hasTime(batch) then return end
    if code == OP_CLOCK then
      batch.clockMs = operation[2]
    elseif code == OP_DECIDE then
      decideOnKeys(batch, unpack(operation, 2))
    elseif code == OP_JOINT then
      decideAsOne(batch, unpack(operation, 2))
    elseif code == OP_IN_TURN then
      decideInTurn(batch, unpack(operation, 2))
    else
      runOnKey(batch, unpack(operation))
    end
  end
end
