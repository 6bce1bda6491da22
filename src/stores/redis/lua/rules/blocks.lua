-- A key is blocked by `block()`, or as the penalty that `blockFor` sets for going over a rate limit.

--@include rules/clock
--@include rules/strikes

local function manualBlockUntilMs(record)
  return record.sections.block and unpackNumbers(record.sections.block, 1) or NEVER
end

-- Returns its length.
local function startPenalty(record, nowMs, call)
  local durationMs = call.growth and strike(record, call.growth, nowMs) or call.blockForMs
  record.blockedUntilMs = endOf(durationMs, nowMs)
  touch(record, nowMs)
  return durationMs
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

-- Strikes stay.
local function unblock(record, clockMs)
  if record.sections.strikes then endBlockEarly(alignedTo(record, clockMs, false)) end
  record.sections.block = nil
  liftPenalty(record)
end
