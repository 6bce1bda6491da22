-- Reads a record from its bytes. docs/redis-format.md has the format.

--@include record/record

local IDS_AT = 9
local TIMES_SIZE = 32
-- The sections that belong to a slot, and go when it does.
local OWNED_SECTIONS = { list = true, caps = true, held = true, tree = true, back = true }

local idsByText = {}

local function idsIn(text)
  if not idsByText[text] then
    local ids = {}
    for id in string.gmatch(text, '(%S+) ') do ids[#ids + 1] = id end
    idsByText[text] = ids
  end
  return idsByText[text]
end

-- Returns where the sections start, and whether the lean path may take the record.
local function readHead(record, value)
  expect(#value >= IDS_AT)
  local size, mark, version = struct.unpack('<I4c3B', value)
  expect(size == #value and mark == RECORD_MARK and version >= FORMAT_VERSION)
  if version > FORMAT_VERSION then raise(NEWER_FORMAT) end

  local idsEnd = string.find(value, '[;!]', IDS_AT)
  expect(idsEnd)
  record.headIds = idsIn(string.sub(value, IDS_AT, idsEnd - 1))
  expect(idsEnd + TIMES_SIZE + #record.headIds * SLOT_SIZE <= size)
  local keepUntilMs, blockedUntilMs, checksum, timeMs, position = struct.unpack('<dddd', value, idsEnd + 1)
  record.keepUntilMs, record.blockedUntilMs, record.timeMs = keepUntilMs, blockedUntilMs, timeMs
  local sum = keepUntilMs + blockedUntilMs + timeMs
  for index = 1, #record.headIds do
    local id = record.headIds[index]
    local slot = { struct.unpack('<ddddd', value, position) }
    record.slots[id], sum, position = slot, addSlot(sum, slot), position + SLOT_SIZE
  end
  expect(sum == checksum)
  countSteps(record, 1 + #record.headIds + size / BYTES_PER_STEP)
  return position, string.sub(value, idsEnd, idsEnd) == ';'
end

-- Returns a section's name and contents, and where the next one starts.
local function readSection(value, position)
  expect(position + 1 <= #value)
  local nameSize, nameAt = struct.unpack('<I2', value, position)
  expect(nameAt + nameSize + 3 <= #value)
  local name, size, contentsAt = struct.unpack('<I2c0I4', value, position)
  expect(contentsAt + size - 1 <= #value)
  return name, string.sub(value, contentsAt, contentsAt + size - 1), contentsAt + size
end

-- Fills a new record from the value that Redis has.
local function decodeRecord(record, value)
  local position, isLean = readHead(record, value)
  while position <= #value do
    local name, contents
    name, contents, position = readSection(value, position)
    local kind, id = string.sub(name, 1, 4), string.sub(name, 6)
    if kind == 'slot' then
      record.slots[id] = { unpackNumbers(contents, 5) }
    else
      record.sections[name] = contents
      if OWNED_SECTIONS[kind] and not record.slots[id] then record.slots[id] = blankSlot() end
    end
    countSteps(record, 1)
  end
  -- Only release 0.1.0 leaves these on such a record. The lean path has not heeded them since, so they are void.
  if isLean then record.sections.merges, record.sections.strikes = nil, nil end
end

-- `value` is what MGET gave. A record that is damaged, or of a type that is never ours, is shown as an empty one.
local function loadRecord(key, value, isDamaged, work)
  local record = newRecord(key, work)
  if isDamaged then
    record.isReplaced = true
    return record
  end
  if not value then
    value = redis.pcall('HGET', key, '')
    if type(value) == 'table' and not string.find(value.err, 'WRONGTYPE') then raise(value.err) end
    if not value and redis.call('EXISTS', key) == 0 then return record end
    expect(type(value) == 'string')
    record.isHash = true
  end
  decodeRecord(record, value)
  return record
end
