-- Turns the hex digits at the start of a text into bytes, and keeps the rest.
local function bytesOfHex(text)
  local digits, rest = string.match(text, '^(%x*)(.*)')
  return string.gsub(digits, '..', function(pair) return string.char(tonumber(pair, 16)) end) .. rest
end
