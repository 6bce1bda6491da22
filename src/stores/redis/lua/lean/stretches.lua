-- The lean path: the commonest decisions, made on a record's bytes with no table for the record.
--
-- It takes calls on counters and sliding windows, each on a key that nothing else in the batch touches, whose record
-- has just those limits at its head. It charges them or reports a refusal. In any other case, or at any doubt, it
-- writes nothing and leaves the key to the general path. A stretch is one call on neighbouring keys.

--@include lean/key

-- Adds a result for each key of each stretch to the reply, and sets the values of those that it decides to `true`.
-- Each charge is one command, given to `write`. Says whether it charged any, and whether it left any.
local function decideLean(request, position, finish, keys, values, reply, redisMs, hasClock, stamp, write)
  local length, hasCharged, hasLeftAny = #reply, false, false
  while position < finish do
    local stretch, firstMeter = { struct.unpack(STRETCH_FORMAT, request, position) }, false
    position = stretch[STRETCH_END]
    for _ = 1, stretch[METER_COUNT] do
      firstMeter = { firstMeter, struct.unpack(METER_FORMAT, request, position) }
      position = firstMeter[METER_END]
    end
    local nowMs = hasClock and stretch[CLOCK_MS] or redisMs

    for index = stretch[FIRST_KEY], stretch[LAST_KEY] do
      local key, value = keys[index], values[index]
      -- MGET gives nothing for a hash too.
      if not value and redis.call('EXISTS', key) == 0 then
        value = struct.pack(
          '<I4c0dddd', stretch[HEAD_SIZE], stretch[HEAD_PREFIX], NEVER, NEVER, (3 + stretch[METER_COUNT]) * NEVER, NEVER
        ) .. string.rep(struct.pack(SLOT_FORMAT, 0, 0, 0, 0, NEVER), stretch[METER_COUNT])
      end
      local newLength, isCharged
      if value and redisMs then
        newLength, isCharged =
          decideKey(key, value, stretch, firstMeter, nowMs, redisMs, hasClock, stamp, reply, length, write)
      end
      if isCharged then
        length, values[index], hasCharged = newLength, true, true
      else
        if newLength then
          length, values[index] = newLength, true
        else
          length, reply[length + 1], hasLeftAny = length + 1, LEAN_LEFT, true
        end
        -- What was put in the reply on the way is not wanted.
        for unwanted = #reply, length + 1, -1 do reply[unwanted] = nil end
      end
    end
  end
  return hasCharged, hasLeftAny
end
