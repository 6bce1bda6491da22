-- The general path: all that the lean one does not do. It writes nothing until every operation has run and every
-- record is encoded, so an error leaves nothing half done, and costs only the calls on the key that raised it.

--@include batch/receipt
--@include batch/operations
--@include record/save

local SOLO_KEY = 2

-- A call from wire.ts. Its cost is by the name of a limit, or by the position of one in its own plan.
local function newCall(plans, planNumber, mode, units, options)
  local call = options or {}
  call.plan, call.mode, call.blockForMs = plans[planNumber], mode, call.blockForMs or 0
  call.cost = { units = units, byLimit = call.amounts and {} }
  for _, pair in ipairs(call.amounts or {}) do
    local limit, amount = unpack(pair)
    call.cost.byLimit[call.plan.meters[limit] or limit] = amount
  end
  return call
end

-- With one key to a script, a receipt is a section of the record, after the time at which it ends.
local function replyInRecord(batch, name)
  local isRead, receipt = pcall(function()
    local record = loadRecord(batch.keys[SOLO_KEY], batch.values[SOLO_KEY], false, batch.work)
    return bytesAfterNumbers(record.sections[name] or '', 1)
  end)
  return isRead and replyInReceipt(receipt, batch.sequence, batch.redisMs) or batch.isLate and { LATE, batch.redisMs }
end

-- Where TIME is refused, a TTL tells Redis's time. Only a batch that writes needs it.
local function timeFromTtl(batch)
  local key = batch.keys[RECEIPT]
  redis.call('SET', key, batch.values[RECEIPT] or '', 'PXAT', MAX_SPAN_MS)
  local redisMs = MAX_SPAN_MS - redis.call('PTTL', key)
  redis.call('PEXPIRE', key, batch.receiptMs + RECEIPT_SLACK_MS)
  return redisMs
end

-- Runs `step`. If it raises an error, notes that against the record to blame, and says that it failed.
local function succeeds(batch, step, ...)
  local isDone, problem = pcall(step, batch, ...)
  if isDone then return true end
  local index, message = batch.blamed, type(problem) == 'table' and problem.err or tostring(problem)
  if not index or batch.faults[index] then raise(message) end
  if type(problem) == 'table' and problem.calendarKey then
    batch.faults[index] = questionFor(index, problem.calendarKey, NO_LIMITS)
  elseif message == DAMAGED and not batch.damaged[index] then
    batch.damaged[index] = true
  elseif message == NEWER_FORMAT or message == UNKNOWN_ALGORITHM then
    batch.faults[index] = message
  else
    batch.faults[index] = SCRIPT_ERROR .. message
  end
  return false
end

local function hasChanges(batch)
  for _, record in pairs(batch.records) do
    if record.isChanged then return true end
  end
end

-- The lean path's reply, then how many damaged records are replaced, and then the results.
local function replyOf(batch)
  local reply, replacedCount = { unpack(batch.leanReply) }, 0
  for index in pairs(batch.damaged) do
    if batch.records[index] and batch.records[index].isChanged then replacedCount = replacedCount + 1 end
  end
  local start = #reply + 1
  reply[start] = replacedCount
  for index = 1, #batch.results do reply[start + index] = batch.results[index] end
  return reply
end

-- The source of a migration would refuse to make again a key that it has just deleted.
local function isMigrating(key)
  -- Names are UTF-8, so none ends in this byte. It has the key's slot however the server reads a hash tag.
  local absentKey = key .. '\255'
  return type(redis.pcall('EXISTS', key, absentKey)) == 'table'
end

local function saveRecords(batch, redisMs)
  batch.commands, batch.isMoving = {}, false
  for index, record in pairs(batch.records) do
    batch.blamed = index
    local isRemade = record.isChanged and saveRecord(batch.commands, record, batch.clockMs, redisMs, batch.hasClock)
    if isRemade and batch.routing ~= DECLARED and isMigrating(record.key) then batch.isMoving = true end
  end
end

-- Returns the script's reply.
local function runGeneral(batch)
  local plans, calls, operations, receiptName, periods = unpack(cjson.decode(batch.json))
  for number, limits in ipairs(plans) do plans[number] = newPlan(limits) end
  for number, fields in ipairs(calls) do calls[number] = newCall(plans, unpack(fields)) end
  batch.plans, batch.calls, batch.damaged, batch.faults = plans, calls, {}, {}
  batch.work = { steps = 0, stamp = batch.stamp, periods = periods or {} }

  local isSolo = batch.routing == SOLO
  local earlierReply = isSolo and replyInRecord(batch, 'receipt:' .. receiptName)
  if earlierReply then return earlierReply end

  local redisMs, reply = batch.redisMs
  repeat
    local isDone = succeeds(batch, runOperations, operations)
    if isDone then
      reply = replyOf(batch)
      if not hasChanges(batch) and (isSolo or not batch.needsReceipt) then return reply end
      if not redisMs and not isSolo then
        redisMs, batch.receiptUntilMs = timeFromTtl(batch), nil
        if redisMs > batch.deadlineMs or redisMs < batch.earliestMs then return { LATE, redisMs } end
      end
      reply[1] = redisMs or 0
      local ttlsFromMs = redisMs or batch.clockMs
      if isSolo then
        local untilMs = ttlsFromMs + batch.receiptMs
        batch.records[SOLO_KEY].sections['receipt:' .. receiptName] = packNumbers(untilMs)
          .. struct.pack(RECEIPT_FORMAT, RECEIPT_MARK, batch.sequence, untilMs) .. cmsgpack.pack(reply)
      end
      isDone = succeeds(batch, saveRecords, ttlsFromMs)
    end
  until isDone

  if batch.isMoving then
    if isSolo then return { MOVING, redisMs or 0 } end
    -- What the lean path has done stands.
    reply, batch.commands = batch.leanReply, {}
    reply[1], reply[#reply + 1] = redisMs, MOVING
  end
  -- The receipt goes first: a server that is full or read-only refuses it before anything here has changed.
  if not isSolo then
    writeReceipt(batch.keys[RECEIPT], batch.sequence, reply, redisMs, batch.receiptMs, batch.receiptUntilMs)
  end
  for index = 1, #batch.commands do redis.call(unpack(batch.commands[index])) end
  return reply
end
