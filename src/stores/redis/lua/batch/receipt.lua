-- A batch that writes leaves its reply in a receipt, so that the same batch sent again changes nothing.

local RECEIPT_FORMAT = '<c4dd'
local RECEIPT_MARK = '\255HR\2'
local RECEIPT_BODY_AT = 21
-- A receipt is kept this much longer than it must be, so that most batches need not renew its TTL.
local RECEIPT_SLACK_MS = 5000

-- The reply for a batch that must not run. For one that may: nil, and when the receipt's TTL ends.
local function replyInReceipt(receipt, sequence, redisMs)
  if not receipt or #receipt < RECEIPT_BODY_AT then return end
  local mark, receiptSequence, untilMs = struct.unpack(RECEIPT_FORMAT, receipt)
  if mark ~= RECEIPT_MARK then return end
  if receiptSequence == sequence then return cmsgpack.unpack(string.sub(receipt, RECEIPT_BODY_AT)) end
  -- A sender reuses a receipt's name for later batches, so a higher number means that it has given up on this one.
  if receiptSequence > sequence then return { LATE, redisMs or 0 } end
  return nil, untilMs
end

-- Keeps the reply for at least `keepMs`. `untilMs` is when the TTL of the receipt that it replaces ends.
local function writeReceipt(key, sequence, reply, redisMs, keepMs, untilMs)
  local ttlMs = not (untilMs and untilMs >= redisMs + keepMs) and keepMs + RECEIPT_SLACK_MS
  local receipt = struct.pack(RECEIPT_FORMAT, RECEIPT_MARK, sequence, ttlMs and redisMs + ttlMs or untilMs)
    .. cmsgpack.pack(reply)
  if ttlMs then redis.call('SET', key, receipt, 'PX', ttlMs) else redis.call('SET', key, receipt, 'KEEPTTL') end
end
