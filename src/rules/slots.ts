// Which limits a record keeps usage for.

import { EMPTY_AT, emptySlot, type Gauge, type Meter, SLOT_WIDTH, type Slots } from '../algorithms/meter.ts';
import { NO_LIMITS, type Plan } from '../algorithms/plan.ts';
import type { Outcome } from './call.ts';
import { timeFor } from './clock.ts';
import { NO_SLOT, type RecordView } from './record.ts';

/** The most limits that a key keeps usage for beside those of a call. Every call on it reads them all. */
export const MAX_OTHER_LIMITS = 256;

/** Stands in for a slot that a record does not have. */
const NO_USAGE: Slots = { cells: new Float64Array(SLOT_WIDTH), lists: new Map() };
emptySlot(NO_USAGE, 0);

/** Sets the gauge to the usage of the plan's meter at `index`. */
export function readSlot(record: RecordView, meter: Meter, index: number, nowMs: number, gauge: Gauge): void {
  const slot = record.slotOf(meter, index);
  if (slot === NO_SLOT) meter.read(NO_USAGE, 0, nowMs, gauge);
  else meter.read(record, slot, nowMs, gauge);
}

/** The slot of the plan's meter at `index`. If the record lacks it, it gets all of the plan's. */
export function slotToCharge(record: RecordView, plan: Plan, index: number, nowMs: number): number {
  const slot = record.slotOf(plan.meters[index], index);
  if (slot !== NO_SLOT) return slot;
  const others = othersInUse(record, plan, record.timeMs);
  record.setSlots(others.length === 0 ? plan.meters : [...plan.meters, ...others], nowMs);
  return record.slotOf(plan.meters[index], index);
}

/** Whether the plan would start one more limit's usage on a record that has as many others in use as it may. */
export function isOutOfSlots(record: RecordView, { plan, gauges }: Outcome, nowMs: number): boolean {
  if (record.meters.length < MAX_OTHER_LIMITS) return false;
  const startsUsage = plan.meters.some((_, index) => gauges[index].used === 0);
  return startsUsage && othersInUse(record, plan, nowMs).length >= MAX_OTHER_LIMITS;
}

/** Whether any limit at all still holds usage. */
export function hasUsage(record: RecordView, clockMs: number): boolean {
  return othersInUse(record, NO_LIMITS, timeFor(record, clockMs)).length > 0;
}

/** The record's limits that are not the plan's, and still hold usage after `timeMs`. */
function othersInUse(record: RecordView, plan: Plan, timeMs: number): readonly Meter[] {
  if (record.meters.length === 0) return record.meters;
  const ids = new Set(plan.meters.map(({ id }) => id));
  return record.meters.filter(
    (meter, index) => !ids.has(meter.id) && record.cells[record.slotOf(meter, index) + EMPTY_AT] > timeMs,
  );
}
