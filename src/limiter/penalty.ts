// The options `blockFor` and `forgetAfter`.

import { HeadgateError } from '../errors.ts';
import { DAY_MS, parseDuration } from '../limits/duration.ts';
import type { Call } from '../rules/call.ts';
import type { LimiterOptions } from './types.ts';

const CODE = 'INVALID_CONFIG';
const MAX_LENGTHS = 100;
const EXAMPLE = "blockFor: ['1m', '10m', '1h']";

export type Penalty = Pick<Call, 'blockForMs' | 'growth'>;

export function readPenalty({ blockFor, forgetAfter }: LimiterOptions): Penalty {
  if (forgetAfter !== undefined && blockFor === undefined) {
    throw new HeadgateError(CODE, `forgetAfter is for blocks that grow, but there are none. Add ${EXAMPLE}.`);
  }
  const forgetAfterMs =
    forgetAfter === undefined ? DAY_MS : parseDuration(forgetAfter, 'forgetAfter', CODE, { maxMs: Infinity });
  if (!Array.isArray(blockFor)) {
    const blockForMs = blockFor === undefined ? 0 : parseDuration(blockFor, 'blockFor', CODE, { maxMs: Infinity });
    return { blockForMs, growth: undefined };
  }
  if (blockFor.length === 0 || blockFor.length > MAX_LENGTHS) {
    const problem = `blockFor must list 1 to ${MAX_LENGTHS} durations, but has ${blockFor.length}`;
    throw new HeadgateError(CODE, `${problem}. Write, for example, ${EXAMPLE}.`);
  }
  const lengthsMs = Array.from(blockFor, (length, index) =>
    parseDuration(length, `blockFor[${index}]`, CODE, { minMs: 1, maxMs: Infinity }),
  );
  return { blockForMs: lengthsMs[0], growth: { lengthsMs, forgetAfterMs } };
}
