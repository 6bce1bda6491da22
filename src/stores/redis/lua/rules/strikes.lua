-- Blocks that grow. Each strike takes the next length, and strikes are forgotten some time after the latest block ends.
-- The section `strikes` holds the fields of `Strikes` in rules/record.ts.

--@include record/record

local function readStrikes(section)
  local strikes, isArmed = { forgetAtMs = unpackNumbers(section, 1) }
  section = bytesAfterNumbers(section, 1)
  strikes.count, isArmed, strikes.forgetAfterMs = unpackNumbers(section, 3)
  strikes.blockId, strikes.previousBlockId, strikes.previousForgetAtMs = unpackNumbers(bytesAfterNumbers(section, 3), 3)
  strikes.isArmed = isArmed == 1
  return strikes
end

local function writeStrikes(record, strikes)
  record.isChanged = true
  record.sections.strikes = strikes and packNumbers(strikes.forgetAtMs)
    .. packNumbers(strikes.count, strikes.isArmed and 1 or 0, strikes.forgetAfterMs)
    .. packNumbers(strikes.blockId, strikes.previousBlockId, strikes.previousForgetAtMs)
end

local function strikesOf(record, nowMs)
  local strikes = record.sections.strikes and readStrikes(record.sections.strikes)
  if strikes and strikes.forgetAtMs > nowMs then return strikes end
end

-- Notes that a call was allowed.
local function arm(record, strikes, nowMs)
  if strikes.isArmed then return end
  strikes.isArmed = true
  writeStrikes(record, strikes)
  touch(record, nowMs)
end

-- Notes a block that begins now, and returns its length. It is a new strike only if a call was allowed since the last.
local function strike(record, growth, nowMs)
  local earlier = strikesOf(record, nowMs) or { count = 0, isArmed = true, blockId = NO_BLOCK, forgetAtMs = NEVER }
  local count = earlier.count + (earlier.isArmed and 1 or 0)
  local lengthMs = growth.lengthsMs[math.min(count, #growth.lengthsMs)]
  writeStrikes(record, {
    count = count,
    isArmed = false,
    forgetAtMs = endOf(growth.forgetAfterMs, endOf(lengthMs, nowMs)),
    forgetAfterMs = growth.forgetAfterMs,
    blockId = newStamp(record),
    previousBlockId = earlier.blockId,
    previousForgetAtMs = earlier.forgetAtMs,
  })
  return lengthMs
end

-- Takes back the latest strike for a permit taken while `afterBlockId` was the latest block, if that makes it one from
-- between the last two. Says whether the block is lifted.
local function takeBackStrike(record, afterBlockId, nowMs)
  local strikes = strikesOf(record, nowMs)
  if not strikes then return true end
  local previousId = strikes.previousBlockId
  if afterBlockId == strikes.blockId or (previousId ~= NO_BLOCK and afterBlockId ~= previousId) then return false end
  strikes.count, strikes.isArmed, strikes.forgetAtMs = strikes.count - 1, true, strikes.previousForgetAtMs
  strikes.blockId, strikes.previousBlockId = previousId, UNKNOWN_BLOCK
  writeStrikes(record, strikes.count > 0 and strikes or nil)
  return true
end

-- The latest block ends now, if it has not already.
local function endBlockEarly(record, nowMs)
  local strikes = strikesOf(record, nowMs)
  if not strikes then return end
  strikes.forgetAtMs = math.min(strikes.forgetAtMs, endOf(strikes.forgetAfterMs, nowMs))
  writeStrikes(record, strikes)
end

local function moveStrikesBack(record, byMs)
  local strikes = record.sections.strikes and readStrikes(record.sections.strikes)
  if not strikes then return end
  strikes.forgetAtMs = movedBack(strikes.forgetAtMs, byMs)
  strikes.previousForgetAtMs = movedBack(strikes.previousForgetAtMs, byMs)
  writeStrikes(record, strikes)
end
