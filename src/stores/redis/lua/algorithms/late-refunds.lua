-- How much a bucket takes back of a charge that it has been refilling since. algorithms/late-refunds.ts has the reason.

--@include algorithms/exact
--@include record/record

-- The time that an empty bucket takes to fill.
local function fillMsOf(meter)
  local capacity, refill, perMs = meter[LIMIT], meter[REFILL], meter[PER_MS]
  if meter[MECHANISM] == STEPPED then return math.ceil(capacity / refill) * perMs end
  return (divideProduct(capacity, perMs, refill - 1, refill))
end

local function admitRefund(record, meter, nowMs, amount, charged)
  local chargedMs, fillMs, name = charged.mark, fillMsOf(meter), 'back:' .. meter[ID]
  if chargedMs == nowMs then return amount end
  if nowMs - chargedMs >= fillMs then return 0 end
  local run, sinceMs, returned
  if record.sections[name] then run, sinceMs, returned = unpackNumbers(record.sections[name], 3) end
  if run ~= charged.run or sinceMs > nowMs or nowMs - sinceMs >= fillMs then sinceMs, returned = nowMs, 0 end
  if chargedMs < sinceMs then
    amount = math.max(0, math.min(amount, meter[LIMIT] - returned))
    returned = returned + amount
  end
  if amount > 0 then record.sections[name] = packNumbers(charged.run, sinceMs, returned) end
  return amount
end

local function forgetRefunds(record, id)
  record.sections['back:' .. id] = nil
end
