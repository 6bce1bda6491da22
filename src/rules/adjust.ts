// Corrects what a permit was charged.

import type { Concurrency } from '../algorithms/concurrency.ts';
import { Gauge, MAX_USED } from '../algorithms/meter.ts';
import { liftPenalty } from './blocks.ts';
import type { Call, Outcome } from './call.ts';
import { alignedTo, timeFor } from './clock.ts';
import { chargeTo } from './cost.ts';
import { NO_SLOT, type RecordView } from './record.ts';
import { slotToCharge } from './slots.ts';
import { takeBackStrike } from './strikes.ts';

export interface Adjustment {
  /** The outcome of the `HOLD` call. */
  readonly charged: Outcome;
  /** For each meter, more to charge or less. For a concurrency limit, 1 renews the place and -1 frees it. */
  readonly changes: readonly number[];
  readonly liftsBlock: boolean;
  /** Under blocks that grow, the latest one when the permit was taken. It can lift only the next. */
  readonly afterBlockId?: number | undefined;
  readonly label: string | undefined;
}

/** Takes back all that a `HOLD` call was charged. */
export function refundOf(call: Call, charged: Outcome, liftsBlock: boolean): Adjustment {
  const changes = charged.plan.meters.map((meter) => -chargeTo(meter, call, charged));
  return { charged, changes, liftsBlock, afterBlockId: call.growth && charged.blockId, label: undefined };
}

export function adjust(record: RecordView, adjustment: Adjustment, clockMs: number): void {
  const nowMs = timeFor(alignedTo(record, clockMs, false), clockMs);
  const stamp = record.newStamp();
  adjustment.changes.forEach((change, index) => {
    if (change !== 0 && adjustSlot(record, adjustment, index, nowMs, stamp)) record.timeMs = nowMs;
  });
  const { liftsBlock, afterBlockId } = adjustment;
  if (liftsBlock && (afterBlockId === undefined || takeBackStrike(record, afterBlockId, nowMs))) liftPenalty(record);
}

/** Says whether the slot changed. */
function adjustSlot(record: RecordView, adjustment: Adjustment, index: number, nowMs: number, stamp: number): boolean {
  const { plan, gauges } = adjustment.charged;
  const meter = plan.meters[index];
  const change = adjustment.changes[index];
  const slot = change > 0 ? slotToCharge(record, plan, index, nowMs) : record.slotOf(meter, index);
  if (slot === NO_SLOT) return false;
  const gauge = new Gauge();
  meter.read(record, slot, nowMs, gauge);
  if (change < 0) return meter.giveBack(record, slot, nowMs, gauge, -change, gauges[index]);
  if (meter.isConcurrency) return (meter as Concurrency).renew(record, slot, nowMs, gauge, gauges[index]);
  if (gauge.used >= MAX_USED) return false;
  meter.charge(record, slot, nowMs, gauge, Math.min(change, MAX_USED - gauge.used), stamp, adjustment.label);
  return true;
}
