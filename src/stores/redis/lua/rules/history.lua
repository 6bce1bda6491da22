--@include rules/clock
--@include rules/limits
--@include rules/slots

-- A long log is read in pages, a script call each.
local STEPS_PER_PAGE = 1000

-- A page of the longest log's live entries, newest first; or nothing if the limits in force have no log. `cursor` is
-- where to go on from: how many are still to be passed over, and after the first page the run and an entry number.
-- The page has a cursor too, unless it is the last.
local function historyOf(found, plan, max, cursor, clockMs)
  local log = planInForce(found, plan, clockMs).longestLog
  if not log then return end
  local record, nowMs = alignedTo(found, clockMs, true)
  local slot, entries, toSkip = slotOf(record, log), {}, cursor.offset
  if slot[EMPTY_AT] <= nowMs or max == 0 or (cursor.run and cursor.run ~= slot[RUN]) then return entries end
  local finish = log.algorithm.eachEntry(record, log, nowMs, cursor.finish or FOREVER, STEPS_PER_PAGE, function(...)
    if toSkip > 0 then toSkip = toSkip - 1 else entries[#entries + 1] = { ... } end
    return #entries == max
  end)
  return entries, finish and { offset = toSkip, run = slot[RUN], finish = finish }
end
