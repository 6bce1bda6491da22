// How much work an operation is for the script, as far as its caller can know. Stored limits may make it more.
import { Mechanism } from '../../algorithms/meter.ts';
import type { Plan } from '../../algorithms/plan.ts';
import type { Entry } from '../backend.ts';

/** About half of the steps after which the script stops by itself. */
export const MAX_BATCH_WEIGHT = 2000;

const PER_LIMIT = 2;
/** A log and a concurrency limit may read and write hash fields. */
const PER_LIMIT_WITH_FIELDS = 12;

/** Of each calendar that is sent with a record: its periods, and a stored limit that has it. */
export const WEIGHT_PER_CALENDAR: number = PER_LIMIT;

/** Of one call or adjustment. */
export function weightOf({ meters, hasConcurrency, longestLog }: Plan): number {
  return 1 + meters.length * (hasConcurrency || longestLog !== undefined ? PER_LIMIT_WITH_FIELDS : PER_LIMIT);
}

/** So many counters keep Redis busy for about 20 ms. */
const MAX_JOINT_LIMITS = 3000;
/** A limit that keeps a list takes as long as this many counters, once the list is full. */
const PER_LIMIT_WITH_LIST = 3;

/** False for a joint decision that would hold Redis for long, since a script cannot stop within one. */
export function fitsOneScript(entries: readonly Entry[]): boolean {
  let count = 0;
  for (const { call } of entries) {
    for (const { mechanism, isConcurrency } of call.plan.meters) {
      count += isConcurrency || mechanism === Mechanism.SLIDING ? PER_LIMIT_WITH_LIST : 1;
    }
  }
  return count <= MAX_JOINT_LIMITS;
}
