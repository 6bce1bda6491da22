-- A key is blocked by `block()`, or as the penalty that `blockFor` sets for going over a rate limit.

--@include rules/clock

local function endOf(durationMs, nowMs)
  return durationMs == FOREVER and FOREVER or nowMs + durationMs
end

local function manualBlockUntilMs(record)
  return record.sections.block and unpackNumbers(record.sections.block, 1) or NEVER
end

local function startPenalty(record, nowMs, durationMs)
  record.blockedUntilMs = endOf(durationMs, nowMs)
  touch(record, nowMs)
end

-- Leaves a block made by `block()`.
local function liftPenalty(record)
  local untilMs = manualBlockUntilMs(record)
  if record.blockedUntilMs ~= untilMs then record.blockedUntilMs, record.isChanged = untilMs, true end
end

-- A shorter block never cuts a longer one.
local function block(record, durationMs, clockMs)
  local _, nowMs = alignedTo(record, clockMs, false)
  record.blockedUntilMs = math.max(record.blockedUntilMs, endOf(durationMs, nowMs))
  record.sections.block = packNumbers(math.max(manualBlockUntilMs(record), endOf(durationMs, nowMs)))
  touch(record, nowMs)
end

local function unblock(record)
  record.sections.block = nil
  liftPenalty(record)
end
