-- Turns a changed record into Redis commands.

local FIELDS_PER_COMMAND = 1000

local function lifeOf(record, lastSlot)
  local last = record[BLOCKED_UNTIL] > record[TIME] and record[BLOCKED_UNTIL] or record[TIME]
  for slot = FIRST_SLOT, lastSlot, SLOT_WIDTH do
    if record[slot + EMPTY_AT] > last then last = record[slot + EMPTY_AT] end
  end
  return last - now
end

-- Sets the time until which Redis keeps the record. Returns the TTL, or nothing if it is for good.
local function renew(record, life, redisNow)
  if life >= MAX_SPAN_MS then
    record[KEEP_UNTIL] = FOREVER
    return
  end
  local ttl = ttlFor(life)
  record[KEEP_UNTIL] = redisNow + ttl
  return ttl
end

local function encodeHead(record, plan, lastSlot, size)
  record[PLAN], record[CHECKSUM] = size, checksumOf(record, lastSlot)
  return pack(plan.format, unpack(record, 1, lastSlot + EMPTY_AT))
end

-- For a record with changes beyond its head: adds its commands to `commands`, and says whether its key is made anew.
local function rewrite(commands, key, record, redisNow)
  local sections, plan = useSections(), record[PLAN]
  local state, lastSlot = sections.state(), FIRST_SLOT + (#plan.limits - 1) * SLOT_WIDTH
  local byName, life = state.sections, lifeOf(record, lastSlot)
  for name, bytes in pairs(byName) do
    local kind = string.sub(name, 1, 4)
    if kind == 'slot' then
      life = math.max(life, select(5, sections.numbers(bytes, 5)) - now)
    elseif kind == 'limi' or kind == 'rece' then
      local left = sections.numbers(bytes, 1) - (kind == 'limi' and now or redisNow)
      if left + MAX_SKEW_MS <= 0 then byName[name] = nil else life = math.max(life, left) end
    end
  end
  if record[TIME] == NEVER and not next(byName) then
    commands[#commands + 1] = { 'UNLINK', key }
    return
  end

  local ttl, tail = renew(record, life, redisNow), sections.encode(byName)
  record[PREFIX] = byName.limits and string.sub(plan.prefix, 1, -2) .. '!' or plan.prefix
  local value = encodeHead(record, plan, lastSlot, plan.headSize + #tail) .. tail
  local keepsHash = types[current] == 'hash' and not faults[current] and not state.isReset
  if not keepsHash and not next(state.fields) then
    commands[#commands + 1] = { 'SET', key, value, ttl and 'PX', ttl }
    return
  end

  local isReplaced = not keepsHash and (values[current] or types[current] or faults[current])
  if isReplaced then commands[#commands + 1] = { 'UNLINK', key } end
  local set, delete = { 'HSET', key, '', value }, nil
  commands[#commands + 1] = set
  for name, bytes in pairs(state.fields) do
    if bytes then
      if #set > FIELDS_PER_COMMAND then
        set = { 'HSET', key }
        commands[#commands + 1] = set
      end
      set[#set + 1] = name
      set[#set + 1] = bytes
    else
      if not delete or #delete > FIELDS_PER_COMMAND then
        delete = { 'HDEL', key }
        commands[#commands + 1] = delete
      end
      delete[#delete + 1] = name
    end
  end
  commands[#commands + 1] = { ttl and 'PEXPIRE' or 'PERSIST', key, ttl }
  return isReplaced
end

-- For a record whose head alone has changed: one write in place.
local function writeHead(key, record, value, redisNow)
  local plan = record[PLAN]
  local lastSlot = FIRST_SLOT + (#plan.limits - 1) * SLOT_WIDTH
  local life = lifeOf(record, lastSlot)
  if redisNow + life + MAX_SKEW_MS <= record[KEEP_UNTIL] or record[KEEP_UNTIL] == FOREVER then
    return redis.call('SETRANGE', key, '0', encodeHead(record, plan, lastSlot, #value))
  end
  local ttl = renew(record, life, redisNow)
  local head = encodeHead(record, plan, lastSlot, value and #value or plan.headSize)
  if value and #value > #head then head = head .. string.sub(value, #head + 1) end
  if ttl then redis.call('SET', key, head, 'PX', ttl) else redis.call('SET', key, head) end
end
