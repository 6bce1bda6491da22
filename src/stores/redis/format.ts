// The numbers of stored format 1, which docs/redis-format.md describes.

export const FORMAT_VERSION = 1;
/** Three bytes, one to a character. */
export const RECORD_MARK = '\xffHG';

// Stand-ins for the infinities, which would spoil a checksum.
export const NEVER: number = -(2 ** 50);
export const FOREVER: number = 2 ** 52;

/** In stored limits, the precision of a log. */
export const NO_PRECISION = 0;

/** The bytes before a record's mark: its size. */
export const SIZE_SIZE = 4;
/** The bytes between the ids and the checksum: when the TTL and the block end. */
export const ENDS_SIZE = 16;
/** The bytes between those and the slots: the checksum and the time. */
export const CHECKSUM_AND_TIME_SIZE = 16;
export const SLOT_SIZE = 40;
export const ENTRY_SIZE = 16;
/** A window with more closed slices than this keeps the older ones in hash fields. */
export const MAX_INLINE_ENTRIES = 64;
