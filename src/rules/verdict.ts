// Whether a call passes, and if not, how long it must wait. Nothing here changes a record.
import {
  ALLOWED,
  BLOCKED,
  type Call,
  CONSUME,
  LIMITED,
  NEEDS_PERMIT,
  type Outcome,
  PEEK,
  TOO_LARGE,
  TOO_MANY_LIMITS,
} from './call.ts';
import { needOf, reserveOf } from './cost.ts';
import type { RecordView } from './record.ts';
import { isOutOfSlots, readSlot } from './slots.ts';

/** Reads every limit of the outcome's plan, and sets its verdict and what would be granted. */
export function judge(record: RecordView, nowMs: number, call: Call, outcome: Outcome): void {
  const { plan, gauges } = outcome;
  const { meters } = plan;
  const blockedMs = record.blockedUntilMs - nowMs;
  let verdict = blockedMs > 0 ? BLOCKED : ALLOWED;
  let granted = call.cost.units;
  for (let index = 0; index < meters.length; index++) {
    const meter = meters[index];
    readSlot(record, meter, index, nowMs, gauges[index]);
    const need = needOf(meter, call);
    const left = meter.limit - gauges[index].used;
    if (need > left) verdict = Math.max(verdict, need > meter.limit ? TOO_LARGE : LIMITED);
    if (call.isPartial && !meter.isConcurrency) granted = Math.min(granted, left - reserveOf(meter, call));
  }
  if (verdict === ALLOWED && call.mode !== PEEK && isOutOfSlots(record, outcome, nowMs)) verdict = TOO_MANY_LIMITS;
  outcome.verdict = plan.hasConcurrency && call.mode === CONSUME ? NEEDS_PERMIT : verdict;
  outcome.blockedMs = Math.max(blockedMs, 0);
  outcome.granted = granted;
}

/**
 * Readies the gauges of a call that was not charged for `waitMs`. Says whether a rate limit would be in its way with
 * no headroom too.
 */
export function measureWaits(record: RecordView, nowMs: number, call: Call, { plan, gauges }: Outcome): boolean {
  let isOverRate = false;
  for (let index = 0; index < plan.meters.length; index++) {
    const meter = plan.meters[index];
    const { used } = gauges[index];
    const excess = used + needOf(meter, call) - meter.limit;
    if (excess <= 0 || excess > used || meter.isConcurrency) continue;
    meter.measureWait(record, record.slotOf(meter, index), nowMs, gauges[index], excess);
    isOverRate ||= excess > reserveOf(meter, call);
  }
  return isOverRate;
}

/** How long the rate limits keep a refused call waiting. A concurrency place may come free at any moment. */
export function knownWaitMs(call: Call, { plan, gauges }: Outcome): number {
  let waitMs = 0;
  plan.meters.forEach((meter, index) => {
    if (!meter.isConcurrency) waitMs = Math.max(waitMs, meter.waitMs(gauges[index], needOf(meter, call)));
  });
  return waitMs;
}
