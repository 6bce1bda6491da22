-- The folder general/, which handles every case, is built only for a batch that decideInPlace() cannot finish.

local general
local function useGeneral()
  general = general or makeGeneral()
  return general
end
