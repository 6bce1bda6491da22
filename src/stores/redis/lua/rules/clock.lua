-- What time it is for a record, given a clock that may be behind it.

--@include algorithms/meter
--@include rules/strikes

-- Moves a record back to `nowMs`. What had ended by its own time stays ended, and a block keeps what it had left.
local function clamp(record, nowMs)
  local writtenMs = record.timeMs
  for id, slot in pairs(record.slots) do algorithmOfId(id).clamp(record, id, slot, writtenMs, nowMs) end
  record.blockedUntilMs = movedBack(record.blockedUntilMs, writtenMs - nowMs)
  local manualBlock = record.sections.block
  record.sections.block = manualBlock and packNumbers(movedBack(unpackNumbers(manualBlock, 1), writtenMs - nowMs))
  moveStrikesBack(record, writtenMs - nowMs)
  touch(record, nowMs)
end

-- The record to work on at `clockMs`, and the time that a call on it counts as. A reader's clamp is made on a copy.
local function alignedTo(record, clockMs, isReadOnly)
  if record.timeMs - clockMs <= MAX_SKEW_MS then return record, math.max(record.timeMs, clockMs) end
  local aligned = isReadOnly and copyRecord(record) or record
  clamp(aligned, clockMs)
  return aligned, clockMs
end
