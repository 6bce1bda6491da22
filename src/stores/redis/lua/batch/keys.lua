-- The keys of a ROUTED batch. The client's own prefix is whatever it put before the one key that is declared.
local function routedKeys(declared, names)
  if #declared == #names[1] then return names end
  local clientPrefix = string.sub(declared, 1, #declared - #names[1])
  for index = 1, #names do names[index] = clientPrefix .. names[index] end
  return names
end
