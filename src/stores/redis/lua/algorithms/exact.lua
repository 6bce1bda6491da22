-- Whole-number arithmetic that stays exact when a product passes 2^53.

-- The quotient and remainder of (a * b + c) / divisor.
local function divideProduct(a, b, c, divisor)
  local quotient, remainder = 0, a * b
  if remainder >= EXACT_BELOW then
    -- Long multiplication, a bit of `b` at a time, with every partial sum kept below twice the divisor.
    local wholes, rest = math.floor(a / divisor), a % divisor
    remainder = 0
    while b > 0 do
      if b % 2 == 1 then
        quotient, remainder = quotient + wholes, remainder + rest
        if remainder >= divisor then quotient, remainder = quotient + 1, remainder - divisor end
      end
      b, wholes, rest = math.floor(b / 2), wholes * 2, rest * 2
      if rest >= divisor then wholes, rest = wholes + 1, rest - divisor end
    end
  end
  remainder = remainder + c
  local left = remainder % divisor
  return quotient + (remainder - left) / divisor, left
end
