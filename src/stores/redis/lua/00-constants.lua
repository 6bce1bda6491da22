-- The build joins the files in this folder, in order, into one script. It makes the folder general/ the body of
-- makeGeneral(), and puts the value of each whole-number constant in place of its name. A function named use...() makes
-- its module only when a batch needs it, since Redis builds every closure anew on every run.

-- Stand-ins for the infinities, which would spoil a checksum.
local NEVER = -1125899906842624
local FOREVER = 4503599627370496
local MAX_SPAN_MS = 2251799813685248
local MAX_USED = 2000000000000000
local MAX_SKEW_MS = 2000

-- A record, unpacked. Its first field holds its size in Redis, and its plan while the script runs.
local PLAN = 1
local PREFIX = 2
local KEEP_UNTIL = 3
local BLOCKED_UNTIL = 4
local CHECKSUM = 5
local TIME = 6
local FIRST_SLOT = 7

-- A slot, as in algorithms/meter.ts. Its first number is the units used.
local AT = 1
local EXTRA = 2
local RUN = 3
local EMPTY_AT = 4
local SLOT_WIDTH = 5
local SLOT_SIZE = 40

-- A series entry is a time and a cost.
local ENTRY_SIZE = 16
local MAX_INLINE_ENTRIES = 64

-- A limit, as wire.ts sends it.
local MECHANISM = 1
local LIMIT = 2
local PER = 3
local PACE = 4
local IS_EPOCH_ALIGNED = 5
local ID = 6
local NAME = 7

local FIXED = 1
local STEPPED = 2
local CONTINUOUS = 3
local SLIDING = 4
local CONCURRENCY = 5

-- A call, as wire.ts sends it. Fields from the fourth on may be missing or false.
local CALL_PLAN = 1
local CALL_MODE = 2
local CALL_COST = 3
local CALL_BLOCK_FOR = 4
local CALL_IS_PARTIAL = 5
local CALL_IS_SHADOW = 6
local CALL_LABEL = 7
local CALL_COSTS = 8
local CALL_PLAN_COSTS = 9

local PEEK = 0
local CONSUME = 1
local HOLD = 2

-- What a decision may write.
local CHECK = 0
local REFUSE = 1
local SPEND = 2

-- The first number of a result: a verdict, these flags, and how many like calls it answers.
local ALLOWED = 0
local LIMITED = 1
local BLOCKED = 2
local TOO_LARGE = 3
local NEEDS_PERMIT = 4
local NEWER_FORMAT = 5
local IS_CHARGED = 8
local HAS_STORED_LIMITS = 16
local HAS_BLOCK = 32
local PER_CALL = 64

-- Operations.
local OP_DECIDE = 1
local OP_CLOCK = 2
local OP_JOINT = 3
local OP_IN_TURN = 4
local OP_ADJUST = 5
local OP_RESET = 6
local OP_BLOCK = 7
local OP_UNBLOCK = 8
local OP_SET_LIMITS = 9
local OP_GET_LIMITS = 10
local OP_HISTORY = 11
local OP_DECIDE_IN_PLACE = 12

-- How a batch names its keys: see courier.ts.
local DECLARED = 0
local ROUTED = 1
local SOLO = 2

-- The first number of a reply.
local DONE = 0
local LATE = 1
local MOVING = 2
local NO_TIME = 3
