import type { Plan } from '../algorithms/plan.ts';
import { alignedTo, timeFor } from './clock.ts';
import { planInForce, storedLimitsOf } from './limits.ts';
import { NO_SLOT, type RecordView } from './record.ts';

/** One charge in a sliding log. */
export interface HistoryEntry {
  /** When it was charged, in epoch milliseconds. */
  readonly at: number;
  /** What it counts for. */
  readonly cost: number;
  /** The call's `label`, if it had one. */
  readonly label?: string;
}

export interface HistoryQuery {
  /** Applies unless the key has stored limits. */
  readonly plan: Plan;
  readonly max: number;
  readonly offset: number;
}

/** The longest log's live entries, newest first; or `undefined` if the limits in force have no log. */
export function historyOf(found: RecordView, query: HistoryQuery, clockMs: number): HistoryEntry[] | undefined {
  const log = planInForce(storedLimitsOf(found, clockMs), query.plan).longestLog;
  if (log === undefined) return undefined;
  const record = alignedTo(found, clockMs, true);
  const slot = record.slotOf(log, 0);
  const entries: HistoryEntry[] = [];
  if (slot === NO_SLOT) return entries;
  let position = 0;
  for (const entry of log.entries(record, slot, timeFor(record, clockMs))) {
    if (entries.length === query.max) break;
    if (position++ >= query.offset) entries.push(entry);
  }
  return entries;
}
