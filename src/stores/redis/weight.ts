// How much work an operation is for the script, as far as its caller can know. Stored limits may make it more.
import type { Plan } from '../../algorithms/plan.ts';

/** About half of the steps after which the script stops by itself. */
export const MAX_BATCH_WEIGHT = 2000;

const PER_LIMIT = 2;
/** A log and a concurrency limit may read and write hash fields. */
const PER_LIMIT_WITH_FIELDS = 12;

/** Of one call or adjustment. */
export function weightOf({ meters, hasConcurrency, longestLog }: Plan): number {
  return 1 + meters.length * (hasConcurrency || longestLog !== undefined ? PER_LIMIT_WITH_FIELDS : PER_LIMIT);
}
