-- Turns a changed record into Redis commands. docs/redis-format.md has the format.

--@include record/record
--@include record/ttl
--@include algorithms/meter

local WORDS_PER_COMMAND = 1000
-- A save may delete this many, and two for each that it adds, so that deleting keeps up and no call pays for a burst.
local SWEEPS_PER_SAVE = 32
-- The sections that only the general path can heed. Each starts with when it ends.
local GENERAL_SECTIONS = { limits = true, merges = true, strikes = true }

-- Drops what has ended, and puts open lists back in their sections. Returns how much longer the record is needed.
local function tidy(record, clockMs, redisMs)
  record.sweepAllowance = record.sweepAllowance + SWEEPS_PER_SAVE
  local endMs = math.max(record.timeMs, record.blockedUntilMs)
  for id, slot in pairs(record.slots) do
    local isEnded = slot[EMPTY_AT] <= record.timeMs
    if (isEnded or record.lists[id]) and algorithmOfId(id).tidy(record, id, isEnded) then record.slots[id] = nil end
    if slot[EMPTY_AT] > endMs then endMs = slot[EMPTY_AT] end
  end
  local lifeMs = endMs - clockMs
  for name, contents in pairs(record.sections) do
    local nowMs = GENERAL_SECTIONS[name] and clockMs or string.find(name, '^receipt:') and redisMs
    local leftMs = nowMs and unpackNumbers(contents, 1) - nowMs
    if leftMs and leftMs + MAX_SKEW_MS <= 0 then
      record.sections[name] = nil
    elseif leftMs then
      lifeMs = math.max(lifeMs, leftMs)
    end
  end
  return lifeMs
end

local function encodeSection(name, contents)
  return struct.pack('<I2c0I4', #name, name, #contents) .. contents
end

local function encodeRecord(record)
  local body, isInHead = {}, {}
  local checksum = record.keepUntilMs + record.blockedUntilMs + record.timeMs
  for index = 1, #record.headIds do
    local id = record.headIds[index]
    local slot = record.slots[id] or blankSlot()
    checksum, isInHead[id] = addSlot(checksum, slot), true
    body[index] = struct.pack('<ddddd', unpack(slot))
  end
  for id, slot in pairs(record.slots) do
    if not isInHead[id] then
      body[#body + 1] = encodeSection('slot:' .. id, packNumbers(unpack(slot, USED, EMPTY_AT)))
    end
  end
  -- A ! keeps the lean path off the key.
  local mark = ';'
  for name, contents in pairs(record.sections) do
    body[#body + 1] = encodeSection(name, contents)
    if GENERAL_SECTIONS[name] then mark = '!' end
  end
  local ids = #record.headIds > 0 and table.concat(record.headIds, ' ') .. ' ' or ''
  local rest = ids .. mark
    .. struct.pack('<dddd', record.keepUntilMs, record.blockedUntilMs, checksum, record.timeMs) .. table.concat(body)
  return struct.pack('<I4c3B', #rest + 8, RECORD_MARK, FORMAT_VERSION) .. rest
end

-- Sets the time until which Redis keeps the record. Returns the TTL to give it, if its own will not do.
local function renewTtl(record, lifeMs, redisMs, hasClock, isNewKey)
  if lifeMs >= MAX_SPAN_MS then
    record.keepUntilMs = FOREVER
    return FOREVER
  end
  local ttlMs, leftMs = ttlFor(lifeMs, hasClock), record.keepUntilMs - redisMs
  if not isNewKey and leftMs >= lifeMs + MAX_SKEW_MS and leftMs <= ttlMs then return end
  record.keepUntilMs = redisMs + ttlMs
  return ttlMs
end

local function addFieldCommands(commands, record, value)
  local set, delete = { 'HSET', record.key, '', value }, nil
  commands[#commands + 1] = set
  for name, bytes in pairs(record.fields) do
    if bytes then
      if #set > WORDS_PER_COMMAND then
        set = { 'HSET', record.key }
        commands[#commands + 1] = set
      end
      set[#set + 1] = name
      set[#set + 1] = bytes
    else
      if not delete or #delete > WORDS_PER_COMMAND then
        delete = { 'HDEL', record.key }
        commands[#commands + 1] = delete
      end
      delete[#delete + 1] = name
    end
  end
end

-- Adds the record's commands. Says whether they delete its key and then make it again.
local function saveRecord(commands, record, clockMs, redisMs, hasClock)
  local key, lifeMs = record.key, tidy(record, clockMs, redisMs)
  if record.timeMs == NEVER and not next(record.sections) then
    commands[#commands + 1] = { 'UNLINK', key }
    return false
  end
  local staysHash = record.isHash and not record.isReplaced
  local isHash = staysHash or next(record.fields) ~= nil
  -- SET over a big hash would free it while Redis waits.
  local isRemade = not staysHash and (isHash or record.isHash) and (record.isReplaced or record.keepUntilMs ~= NEVER)
  local ttlMs = renewTtl(record, lifeMs, redisMs, hasClock, isRemade or record.isReplaced)
  local value = encodeRecord(record)

  if isRemade then commands[#commands + 1] = { 'UNLINK', key } end
  if isHash then
    addFieldCommands(commands, record, value)
    if ttlMs then commands[#commands + 1] = ttlMs == FOREVER and { 'PERSIST', key } or { 'PEXPIRE', key, ttlMs } end
  elseif ttlMs == FOREVER then
    commands[#commands + 1] = { 'SET', key, value }
  else
    commands[#commands + 1] = { 'SET', key, value, ttlMs and 'PX' or 'KEEPTTL', ttlMs }
  end
  return isRemade
end
