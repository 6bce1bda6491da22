-- What a record holds beyond its fixed head: named sections after it, and, for a long series, fields of a hash.

local sections
local function useSections()
  if sections then return sections end
  sections = {}

  -- The current key's sections by name, and the writes waiting for its fields (false deletes).
  function sections.state()
    local state = states[current]
    if state then return state end
    local byName, value = {}, values[current]
    local position = value and records[current][PLAN].headSize + 1
    while value and position <= #value do
      local name, bytes
      name, bytes, position = unpackBytes('<I2c0I4c0', value, position)
      byName[name] = bytes
    end
    state = { sections = byName, fields = {} }
    states[current] = state
    return state
  end

  function sections.field(name)
    local value = sections.state().fields[name]
    if value ~= nil then return value end
    value = redis.pcall('HGET', keys[current], name)
    if type(value) == 'table' and not string.find(value.err, 'WRONGTYPE') then redisError = value end
    return value
  end

  function sections.encode(byName)
    local parts = {}
    for name, bytes in pairs(byName) do
      parts[#parts + 1] = pack('<I2c0I4', #name, name, #bytes)
      parts[#parts + 1] = bytes
    end
    return table.concat(parts)
  end

  -- A section starts with up to five numbers and their sum, by which damage shows.
  function sections.packNumbers(a, b, c, d, e)
    if e then return pack('<dddddd', a + b + c + d + e, a, b, c, d, e) end
    if c then return pack('<dddd', a + b + c, a, b, c) end
    return pack('<dd', a, a)
  end

  function sections.numbers(bytes, count)
    local sum, a, b, c, d, e = unpackBytes(count == 5 and '<dddddd' or count == 3 and '<dddd' or '<dd', bytes)
    assert(sum == (count == 5 and a + b + c + d + e or count == 3 and a + b + c or a))
    return a, b, c, d, e
  end

  return sections
end
