import { type Call, HOLD, type Outcome } from './call.ts';
import { chargeTo } from './cost.ts';
import type { RecordView } from './record.ts';
import { slotToCharge } from './slots.ts';

/** Charges a call that `judge` allowed. One that costs nothing writes nothing. */
export function charge(record: RecordView, nowMs: number, call: Call, outcome: Outcome): void {
  const { plan, gauges } = outcome;
  const stamp = record.newStamp();
  for (let index = 0; index < plan.meters.length; index++) {
    const meter = plan.meters[index];
    const amount = chargeTo(meter, call, outcome);
    if (amount === 0) continue;
    const slot = slotToCharge(record, plan, index, nowMs);
    meter.charge(record, slot, nowMs, gauges[index], amount, stamp, call.label);
    if (call.mode === HOLD) gauges[index].mark = meter.markOf(record, slot, nowMs, stamp);
    record.timeMs = nowMs;
  }
}
