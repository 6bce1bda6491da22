-- What can be wrong with one record. Each is raised as an error, and batch/general.lua acts on it.

-- The one fault for which a record is replaced.
local DAMAGED = 'damaged'

local function raise(fault)
  error(fault, 0)
end

-- Finds the record damaged unless `condition` holds. It must hold of all that any release of format 1 writes.
local function expect(condition)
  if not condition then raise(DAMAGED) end
end
