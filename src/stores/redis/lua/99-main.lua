-- Runs a batch at most once, and only before its deadline.

local RECEIPT = '\255HR\1'
local sequence, earliest, deadline, receiptTtl, routing, mustWrite = unpack(batch, 1, 6)

redisNow = redis.pcall('TIME')
redisNow = redisNow[1] and redisNow[1] * 1000 + floor(redisNow[2] / 1000)
if not redisNow and not hasClock then return { NO_TIME, 0 } end

keys = KEYS
if routing == ROUTED then
  -- The client's own key prefix is whatever it put before the one declared key.
  local clientPrefix = string.sub(KEYS[1], 1, #KEYS[1] - #ARGV[2])
  keys = {}
  for i = 2, #ARGV do keys[i - 1] = clientPrefix .. ARGV[i] end
elseif routing == SOLO then
  keys = { KEYS[1], KEYS[1] }
end

values = redis.pcall('MGET', unpack(keys))
-- While a slot migrates, Redis refuses a command on several keys unless it has them all.
local isMoving = values.err and routing == ROUTED
if isMoving then values = { redis.call('MGET', keys[1])[1] } elseif values.err then return values end
for i = 2, #values do
  if not values[i] then
    local head = redis.pcall('HGET', keys[i], '')
    if type(head) == 'string' then
      values[i], types[i] = head, 'hash'
    elseif head then
      if not string.find(head.err, 'WRONGTYPE') then return head end
      types[i] = 'other'
    end
  end
end

-- Returns the status if the batch must not run, or else the commands for the records that need more than their head
-- written.
local function run()
  records, changed, states, newTtls, general = {}, {}, {}, {}, nil
  -- Unpacking nils makes a table of that size at once, where growing it would copy it again and again.
  newBytes, newOffsets = { unpack(states, 1, #keys) }, { unpack(states, 1, #keys) }
  reply, replyLength, now = { DONE, redisNow or 0, unpack(states, 1, #keys + 2) }, 2, redisNow
  local receipt = values[1]
  if routing == SOLO then
    -- With one key to a script, the receipt is a section of the record.
    current = 2
    receipt = faults[2] ~= 'newer' and select(2, useGeneral().useLayouts().load())['receipt:' .. ARGV[2]]
    receipt = receipt and string.sub(receipt, 17)
  end
  current = routing == SOLO and 2 or 1
  if receipt then
    -- A sender reuses a receipt's name for later batches, so a higher number means that it has given up on this one.
    local magic, receiptSequence = unpackBytes('<c4d', receipt)
    assert(magic == RECEIPT)
    if receiptSequence > sequence then return LATE end
    if receiptSequence == sequence then
      reply = cmsgpack.unpack(string.sub(receipt, 13))
      reply[2] = redisNow or 0
      return
    end
  end
  if isMoving then return MOVING end
  if redisNow and (redisNow > deadline or redisNow < earliest) then return LATE end

  for i = 1, #ops do
    local op = ops[i]
    if op[1] == OP_DECIDE or op[1] == OP_DECIDE_IN_PLACE then
      -- Fields: the first key, the last key, the call, how many times on each.
      local index, last, call, times = op[2], op[3], calls[op[4]], op[5]
      local isInPlace = op[1] == OP_DECIDE_IN_PLACE and redisNow and routing ~= SOLO
      local limits = plans[call[CALL_PLAN]].limits
      local isOneWindow = isInPlace and #limits == 1 and limits[1][MECHANISM] == FIXED and limits[1][IS_EPOCH_ALIGNED]
        and call[CALL_MODE] == CONSUME
      while index <= last do
        if isOneWindow then index = countInWindow(index, last, call, times) end
        if index > last then break end
        local upTo = isOneWindow and index or last
        if isInPlace then index = decideInPlace(index, upTo, call, times) end
        if index <= upTo then
          current = index
          local left = times
          repeat left = left - useGeneral().decide(call, left, SPEND) until left == 0
          index = index + 1
        end
      end
    elseif op[1] == OP_CLOCK then
      now = op[2]
    else
      current = op[2]
      useGeneral().useCommands()[op[1]](op)
    end
  end
  if not next(newBytes) and not next(changed) and not (mustWrite and routing ~= SOLO) then return end

  local timeForTtls = redisNow or now
  if not redisNow and routing ~= SOLO then
    -- Where TIME is refused, a TTL tells Redis's time. Only a batch that writes needs it.
    redis.call('SET', keys[1], receipt or '', 'PXAT', MAX_SPAN_MS)
    timeForTtls = MAX_SPAN_MS - redis.call('PTTL', keys[1])
    redis.call('PEXPIRE', keys[1], receiptTtl)
    reply[2] = timeForTtls
    if timeForTtls > deadline or timeForTtls < earliest then return LATE end
  end

  receipt = pack('<c4d', RECEIPT, sequence) .. cmsgpack.pack(reply)
  if routing == SOLO then
    states[2].sections['receipt:' .. ARGV[2]] = general.useSections().packNumbers(timeForTtls + receiptTtl) .. receipt
  end
  local commands = {}
  for index = 2, general and #keys or 0 do
    if changed[index] and (states[index] or types[index]) then
      current, changed[index] = index, nil
      -- The source of a migration would refuse to make again a key that it has just deleted.
      local isReplaced = general.rewrite(commands, keys[index], records[index], timeForTtls)
      if isReplaced and routing ~= DECLARED then
        local absentKey = string.match(keys[index], '^.-}') .. '::'
        if type(redis.pcall('EXISTS', keys[index], absentKey)) == 'table' then return MOVING end
      end
    end
  end
  return nil, commands, receipt, timeForTtls
end

for i = 1, #plans do plans[i] = compile(plans[i]) end

local isDone, status, commands, receipt, timeForTtls = pcall(run)
while not isDone do
  -- Nothing has been written, so the batch starts again without the record at fault.
  local value = values[current]
  if redisError then return redisError end
  if not value then error(status) end
  local size, magic, version = unpackBytes('<I4c3B', value .. '\0\0\0\0\0\0\0\0')
  local isNewer = current > 1 and size == #value and magic == '\255HG' and version > 1
  faults[current], values[current] = isNewer and 'newer' or 'corrupt', false
  isDone, status, commands, receipt, timeForTtls = pcall(run)
end
if status then return { status, reply[2] } end
if not commands then return reply end

local call = redis.call
-- The receipt goes first: a server that is full or read-only refuses it before anything has changed.
if routing ~= SOLO then redis.call('SET', keys[1], receipt, 'PX', receiptTtl) end
for index = 2, #keys do
  local bytes, offset = newBytes[index], newOffsets[index]
  if not bytes then
    if changed[index] then general.writeHead(keys[index], records[index], values[index], timeForTtls) end
  elseif offset then
    call('SETRANGE', keys[index], offset, bytes)
  elseif newTtls[index] then
    call('SET', keys[index], bytes, 'PX', newTtls[index])
  else
    call('SET', keys[index], bytes, 'KEEPTTL')
  end
end
for i = 1, #commands do redis.call(unpack(commands[i])) end
return reply
