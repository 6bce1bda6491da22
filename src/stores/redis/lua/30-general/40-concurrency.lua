-- Places held on a lease. Mirrors algorithms/concurrency.ts. Holders are (lapse time, id) pairs, the earliest first.

local HOLDER_SIZE = 16

local concurrency
local function useConcurrency()
  if concurrency then return concurrency end
  concurrency = {}
  local sections, sub = useSections(), string.sub

  -- How many bytes of holders have lapsed by `t`.
  local function lapsedSize(holders, t)
    local size = 0
    while size < #holders and unpackBytes('<d', holders, size + 1) <= t do size = size + HOLDER_SIZE end
    return size
  end

  local function holdersOf(record, slot, id)
    local holders = record[slot] > 0 and sections.state().sections['held:' .. id] or ''
    assert(#holders == record[slot] * HOLDER_SIZE)
    return holders
  end

  local function save(record, slot, id, holders)
    local lastLapse = holders ~= '' and unpackBytes('<d', holders, #holders - HOLDER_SIZE + 1) or NEVER
    assert(lastLapse >= NEVER and lastLapse < MAX_SPAN_MS)
    sections.state().sections['held:' .. id] = holders ~= '' and holders or nil
    record[slot], record[slot + EMPTY_AT] = #holders / HOLDER_SIZE, lastLapse
  end

  function concurrency.read(record, slot, limit, t)
    if record[slot + EMPTY_AT] <= t then return 0, 0, 0, 0 end
    return record[slot] - lapsedSize(holdersOf(record, slot, limit[ID]), t) / HOLDER_SIZE, 0, 0, 0
  end

  -- The holder's id is `run`, and the phase returned is the time to the last lapse.
  function concurrency.charge(record, slot, limit, t, run)
    local holders, lapse = holdersOf(record, slot, limit[ID]), t + limit[PACE]
    local from, to = lapsedSize(holders, t), #holders
    while to > from and unpackBytes('<d', holders, to - HOLDER_SIZE + 1) > lapse do to = to - HOLDER_SIZE end
    save(record, slot, limit[ID], sub(holders, from + 1, to) .. pack('<dd', lapse, run) .. sub(holders, to + 1))
    return record[slot + EMPTY_AT] - t, run
  end

  function concurrency.release(record, slot, limit, t, id)
    local holders, position = holdersOf(record, slot, limit[ID]), 0
    repeat
      position = string.find(holders, pack('<d', id), position + 1, true)
    until not position or position % HOLDER_SIZE == 9
    if not position or unpackBytes('<d', holders, position - 8) <= t then return false end
    save(record, slot, limit[ID], sub(holders, 1, position - 9) .. sub(holders, position + 8))
    return true
  end

  function concurrency.clamp(record, slot, id, written)
    local holders, kept = holdersOf(record, slot, id), {}
    for position = lapsedSize(holders, written) + 1, #holders, HOLDER_SIZE do
      local lapse, holder = unpackBytes('<dd', holders, position)
      kept[#kept + 1] = pack('<dd', lapse - (written - now), holder)
    end
    save(record, slot, id, table.concat(kept))
  end

  return concurrency
end
