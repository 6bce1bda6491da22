// Which limits are in force on a key.

import type { Plan } from '../algorithms/plan.ts';
import type { RecordView, StoredLimits } from './record.ts';

/** The key's own limits, if it has any now. They take the place of a call's. */
export function storedLimitsOf({ storedLimits }: RecordView, clockMs: number): StoredLimits | undefined {
  return storedLimits !== undefined && storedLimits.untilMs > clockMs ? storedLimits : undefined;
}

/** No plan clears them. */
export function storeLimits(record: RecordView, plan: Plan | undefined, ttlMs: number, clockMs: number): void {
  record.storedLimits = plan && { plan, untilMs: clockMs + ttlMs };
}
