-- A window's closed slices, read in place from a record that has them all inline.

local ENTRY_FORMAT = '<dd'
-- A series' section after its name: its size, and a sum and three entry numbers, which are equal while all is inline.
local SERIES_FORMAT = '<I4dddd'
local SERIES_HEADER_SIZE = 36
local SERIES_NUMBERS_SIZE = 32

-- Finds a window's closed slices in `bytes`, and steps over those that have expired. Returns what is still used; the
-- oldest live slice's time, number and position; and where the slices end and the section's name does, if it is there.
-- Returns nothing if they are not as they should be.
local function findSlices(bytes, from, meter, nowMs, used, at, newestMs)
  local _, nameEnd = string.find(bytes, meter[SERIES_NAME], from, true)
  if not nameEnd then return used, newestMs, 0, #bytes + 1, #bytes + 1 end
  if nameEnd + SERIES_HEADER_SIZE > #bytes then return end
  local size, sum, deleted, first, inlineFrom, position = struct.unpack(SERIES_FORMAT, bytes, nameEnd + 1)
  local finish, horizonMs = position + size - SERIES_NUMBERS_SIZE, nowMs - meter[PER_MS]
  if deleted ~= first or inlineFrom ~= first or sum ~= 3 * first then return end
  if size % ENTRY_SIZE ~= 0 or finish < position or finish > #bytes + 1 then return end
  while at <= horizonMs and position < finish do
    local cost
    at, cost = struct.unpack(ENTRY_FORMAT, bytes, position)
    if at <= horizonMs then used, first, position = used - cost, first + 1, position + ENTRY_SIZE end
  end
  if position == finish then at = newestMs end
  if used > 0 and used % 1 == 0 and at <= nowMs then return used, at, first, position, finish, nameEnd end
end
