// The numbers and words that pass between this process and the script. None of them is stored.

/**
 * A request's header: the batch's number; the first and last moments at which it may run; how long its receipt is
 * kept; the stamp that its charges count up from; its routing; its flags; and where its joint decisions and its JSON start.
 */
export const HEADER_FORMAT = '<dddddBBI4I4';
export const HEADER_SIZE = 50;

/** Before the stretches of a joint decision: its first key, how many they are, and where they end. */
export const JOINT_FORMAT = '<HBI4';
export const JOINT_HEADER_SIZE = 7;

// Routings: how a batch names its keys.
/** All are in KEYS, the receipt's first. */
export const DECLARED = 0;
/**
 * On Cluster only the receipt's is in KEYS. Were all declared, a migrating slot would answer TRYAGAIN, which clients
 * retry for longer than the timeout; this way the script itself sees the migration and says so.
 */
export const ROUTED = 1;
/** One record, which also holds the receipt. This works while its slot migrates. */
export const SOLO = 2;

/** The index of the receipt's key. The records' come after it. */
export const RECEIPT = 1;

// Flags.
/** The receipt is written though nothing else is. */
export const MUST_WRITE = 1;
export const HAS_CLOCK = 2;
/** Some operation is in no stretch. */
export const HAS_GENERAL_WORK = 4;

// Operations.
export const OP_DECIDE = 1;
export const OP_CLOCK = 2;
export const OP_JOINT = 3;
export const OP_IN_TURN = 4;
export const OP_ADJUST = 5;
export const OP_RESET = 6;
export const OP_BLOCK = 7;
export const OP_UNBLOCK = 8;
export const OP_SET_LIMITS = 9;
export const OP_GET_LIMITS = 10;
export const OP_HISTORY = 11;
export const OP_HAS_USAGE = 12;
export const OP_MERGE_LIMITS = 13;

// Statuses: why a batch was not run. A reply that starts with none of them starts with Redis's time.
export const LATE = -1;
export const MOVING = -2;
export const NO_TIME = -3;

// A result of the lean path starts with one of these, or else with the count of a limit that was charged.
export const LEAN_LEFT = 0;
export const LEAN_REFUSED = -1;

// A result of the general path starts with one of these, or else with an outcome's head.
export const DONE = 0;
export const FAULT = -1;

// An outcome's head is its verdict, these flags, and how many like calls it answers.
export const VERDICT_MASK = 7;
export const IS_CHARGED = 8;
export const HAS_STORED_LIMITS = 16;
export const HAS_STRIKES = 32;
export const PER_CALL = 64;

/** In place of a joint decision's outcomes: its records hold too much for one script, and nothing was charged. */
export const TOO_MUCH_TO_JOIN = 0;

/** In place of how many entries a history has. */
export const NO_LOG = -1;

// Faults: why the operations on one key were not run.
export const NEWER_FORMAT = 'newer format';
export const UNKNOWN_ALGORITHM = 'unknown algorithm';
/** The operation is to be sent again, with the periods that the rest of the fault asks for: see periods.ts. */
export const NEEDS_PERIODS = 'needs periods';
/** The error's own words follow. */
export const SCRIPT_ERROR = 'script error: ';
