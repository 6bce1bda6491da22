-- Runs one batch of operations at most once, and only before its deadline.
--
-- KEYS     The receipt's name, then the records'. If ROUTED, the receipt's alone; if SOLO, the one record's.
-- ARGV[1]  The request: a header, stretches for the lean path, and every operation as JSON. See request.ts.
--          It is empty if the client sends only text; the request then comes last, in hex as far as the JSON.
-- ARGV[2+] If ROUTED, the receipt's name and the records', without the client's own prefix.
--
-- The reply is Redis's time and then the results, or a status below 0 and then Redis's time. See reply.ts.
--
-- Redis builds every function anew on each run, when it reaches it. So a batch that the lean path can finish returns
-- before the general code is reached. Capitals that no file defines come from constants.ts.

--@include batch/receipt
--@include lean/stretches

local function buildJoints()
  --@include lean/joints
  return decideJoints
end

-- All that the general path is handed. It can see nothing else of the block below.
local unfinished
do
  local request = ARGV[1]
  if request == '' then
    --@include batch/hex
    request = bytesOfHex(table.remove(ARGV))
  end
  local sequence, earliestMs, deadlineMs, receiptMs, stamp, routing, flags, jointsAt, jsonAt, stretchAt =
    struct.unpack(HEADER_FORMAT, request)
  local mustWrite, hasClock, hasGeneralWork =
    flags % 2 == MUST_WRITE, flags % 4 >= HAS_CLOCK, flags >= HAS_GENERAL_WORK

  -- Redis's time is nil if the server refuses to tell it.
  local time = redis.pcall('TIME')
  local redisMs = time[1] and time[1] * 1000 + time[2] / 1000
  if redisMs then
    redisMs = redisMs - redisMs % 1
  elseif not hasClock then
    return { NO_TIME, 0 }
  end

  local keys = KEYS
  if routing == SOLO then
    keys = { KEYS[1], KEYS[1] }
  elseif routing == ROUTED then
    --@include batch/keys
    keys = routedKeys(KEYS[1], { unpack(ARGV, 2) })
  end

  local values = redis.pcall('MGET', unpack(keys))
  if values.err then
    if routing ~= ROUTED then return values end
    -- While a slot migrates, Redis refuses a command on several keys unless it has them all.
    return replyInReceipt(redis.call('GET', keys[RECEIPT]), sequence, redisMs) or { MOVING, redisMs or 0 }
  end

  local isLate = redisMs and (redisMs > deadlineMs or redisMs < earliestMs)
  local receiptUntilMs
  if routing ~= SOLO then
    local earlierReply
    earlierReply, receiptUntilMs = replyInReceipt(values[RECEIPT], sequence, redisMs)
    if earlierReply then return earlierReply end
    if isLate then return { LATE, redisMs } end
  end

  -- The nils make room for a lone call's result, which saves growing the table.
  local reply = { redisMs or 0, nil, nil, nil, nil, nil, nil, nil }
  local hasCharged, hasLeftAny =
    decideLean(request, stretchAt, jointsAt, keys, values, reply, redisMs, hasClock, stamp, redis.call)
  if jointsAt < jsonAt then
    local hasChargedJoint, hasLeftJoint =
      buildJoints()(request, jointsAt, jsonAt, keys, values, reply, redisMs, hasClock, stamp)
    hasCharged, hasLeftAny = hasCharged or hasChargedJoint, hasLeftAny or hasLeftJoint
  end
  if not hasLeftAny and not hasGeneralWork then
    if hasCharged or mustWrite then
      writeReceipt(keys[RECEIPT], sequence, reply, redisMs, receiptMs, receiptUntilMs)
    end
    return reply
  end

  unfinished = {
    json = string.sub(request, jsonAt),
    leanReply = reply,
    keys = keys,
    values = values,
    routing = routing,
    sequence = sequence,
    stamp = stamp,
    redisMs = redisMs,
    earliestMs = earliestMs,
    deadlineMs = deadlineMs,
    isLate = isLate,
    hasClock = hasClock,
    needsReceipt = hasCharged or mustWrite,
    receiptMs = receiptMs,
    receiptUntilMs = receiptUntilMs,
  }
end

--@include batch/general

return runGeneral(unfinished)
