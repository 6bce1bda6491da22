-- The sliding window and the log. Mirrors algorithms/sliding.ts. A call within the open slice touches only the slot.

local sliding
local function useSliding()
  if sliding then return sliding end
  sliding = {}
  local series = useSeries()

  local function closeSlice(list, record, slot, per)
    if record[slot + EXTRA] > 0 then series.append(list, record[slot + EMPTY_AT] - per, record[slot + EXTRA]) end
    record[slot + EXTRA] = 0
  end

  local function dropExpired(list, record, slot, per, t)
    local oldest, expiredCost, time = series.seek(list, t - per, 0)
    record[slot], record[slot + AT] = record[slot] - expiredCost, time or record[slot + EMPTY_AT] - per
    series.dropBefore(list, oldest)
  end

  function sliding.liveCost(record, slot, limit, t)
    local _, expiredCost = series.seek(series.open(limit[ID]), t - limit[PER], 0)
    assert(expiredCost >= 0 and expiredCost < record[slot] and expiredCost % 1 == 0)
    return record[slot] - expiredCost
  end

  -- Makes way for a charge at `t`, and returns its mark. A log's entry is added here.
  function sliding.advance(record, slot, limit, t, isNewSlice, cost, label)
    local list, per = series.open(limit[ID]), limit[PER]
    if record[slot + AT] <= t - per then dropExpired(list, record, slot, per, t) end
    if isNewSlice then closeSlice(list, record, slot, per) end
    local mark = list.finish
    if limit[PACE] == 0 then series.append(list, t, cost, label or '') end
    series.save(list)
    return mark
  end

  function sliding.markOf(limit)
    return series.open(limit[ID]).finish
  end

  function sliding.timeToFree(record, slot, limit, t, used, excess)
    local life = record[slot + EMPTY_AT] - t
    local _, _, time = series.seek(series.open(limit[ID]), NEVER, record[slot] - used + excess)
    local wait = time and time + limit[PER] - t or life
    assert(wait > 0 and wait <= life)
    return wait
  end

  -- Says whether the entry at `mark` still counts. If all that is used goes back, emptying the slot is left to the
  -- caller.
  function sliding.giveBack(record, slot, limit, t, used, amount, mark)
    local list, per = series.open(limit[ID]), limit[PER]
    if mark < list.first or (mark < list.finish and series.read(list, 1, mark) <= t - per) then return false end
    if amount >= used then return true end
    closeSlice(list, record, slot, per)
    series.amend(list, mark, (series.read(list, 1, mark)), amount)
    local time, cost = series.read(list, 1, list.finish - 1)
    while cost == 0 do
      series.dropNewest(list)
      time, cost = series.read(list, 1, list.finish - 1)
    end
    assert(time <= t and cost <= used and cost % 1 == 0)
    record[slot], record[slot + EMPTY_AT] = record[slot] - amount, time + per
    if limit[PACE] > 0 then
      record[slot + EXTRA] = cost
      series.dropNewest(list)
    end
    series.save(list)
    return true
  end

  function sliding.clamp(record, slot, id, per, written)
    local list = series.open(id)
    dropExpired(list, record, slot, per, written)
    for index = list.finish - 1, list.first, -1 do
      if series.read(list, 1, index) <= now then break end
      series.amend(list, index, now, 0)
    end
    record[slot + AT] = math.min(record[slot + AT], now)
    record[slot + EMPTY_AT] = math.min(record[slot + EMPTY_AT], now + per)
    series.save(list)
  end

  return sliding
end

local function readSliding(record, slot, limit, t)
  if record[slot + EMPTY_AT] <= t then return 0, 0, 0, 0 end
  local isWhole = record[slot + AT] > t - limit[PER]
  return isWhole and record[slot] or useSliding().liveCost(record, slot, limit, t), 0, 0, record[slot + RUN]
end

local function chargeSliding(record, slot, limit, t, used, run, cost, label)
  local per, precision = limit[PER], limit[PACE]
  if used == 0 then
    if record[slot + RUN] ~= 0 then useSeries().clear(limit[ID]) end
    record[slot], record[slot + AT], record[slot + EXTRA], record[slot + RUN] = 0, t, 0, run
  end
  local isNewSlice = precision > 0 and used > 0 and record[slot + EMPTY_AT] - per < t - t % precision
  local mark
  if isNewSlice or precision == 0 or record[slot + AT] <= t - per then
    mark = useSliding().advance(record, slot, limit, t, isNewSlice, cost, label)
  end
  record[slot], record[slot + EMPTY_AT] = used + cost, t + per
  if precision > 0 then
    record[slot + EXTRA] = record[slot + EXTRA] + cost
    if record[slot + EXTRA] == used + cost then record[slot + AT] = t end
  end
  return 0, mark
end
