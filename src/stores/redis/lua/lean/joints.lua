-- Joint decisions on the lean path. Each is a stretch for each of its keys, whose writes are held back until all have
-- been charged. If one is not, nothing is written, and the general path decides them.

--@include lean/stretches

-- Adds each decision's results to the reply, or one LEAN_LEFT, and sets the value of its first key to `true` if it is
-- done. Says whether it charged any, and whether it left any.
local function decideJoints(request, position, finish, keys, values, reply, redisMs, hasClock, stamp)
  local trialValues, hasCharged, hasLeftAny, commands = { unpack(values) }, false, false
  local function holdBack(...) commands[#commands + 1] = { ... } end
  while position < finish do
    local firstKey, keyCount, jointEnd, stretchAt = struct.unpack(JOINT_FORMAT, request, position)
    local start = #reply
    commands = {}
    decideLean(request, stretchAt, jointEnd, keys, trialValues, reply, redisMs, hasClock, stamp, holdBack)
    if #commands == keyCount then
      for index = 1, keyCount do redis.call(unpack(commands[index])) end
      values[firstKey], hasCharged = true, true
    else
      for unwanted = #reply, start + 2, -1 do reply[unwanted] = nil end
      reply[start + 1], hasLeftAny = LEAN_LEFT, true
    end
    position = jointEnd
  end
  return hasCharged, hasLeftAny
end
