// What time it is for a record, given a clock that may be behind it.

import { EMPTY_AT, emptySlot } from '../algorithms/meter.ts';
import type { RecordView } from './record.ts';
import { moveStrikesBack } from './strikes.ts';

/** A time this far behind a record's own counts as the record's time. Further back, the record is clamped. */
export const MAX_SKEW_MS = 2000;

/** The record to work on at `clockMs`. A reader's clamp is made on a copy. */
export function alignedTo(record: RecordView, clockMs: number, isReadOnly: boolean): RecordView {
  if (record.timeMs - clockMs <= MAX_SKEW_MS) return record;
  const aligned = isReadOnly ? record.copy() : record;
  clamp(aligned, clockMs);
  return aligned;
}

/** The time that a call on an aligned record counts as. */
export function timeFor({ timeMs }: RecordView, clockMs: number): number {
  return Math.max(timeMs, clockMs);
}

/** Moves a record back to `nowMs`. What had ended by its own time stays ended, and a block keeps what it had left. */
function clamp(record: RecordView, nowMs: number): void {
  const writtenMs = record.timeMs;
  record.meters.forEach((meter, index) => {
    const slot = record.slotOf(meter, index);
    if (record.cells[slot + EMPTY_AT] > writtenMs) meter.clamp(record, slot, writtenMs, nowMs);
    else emptySlot(record, slot);
  });
  record.timeMs = nowMs;
  record.blockedUntilMs -= writtenMs - nowMs;
  record.manualBlockUntilMs -= writtenMs - nowMs;
  moveStrikesBack(record, writtenMs - nowMs);
}
