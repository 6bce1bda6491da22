// A key is blocked by `block()`, or as the penalty that `blockFor` sets for going over a rate limit.
import type { Call } from './call.ts';
import { alignedTo, timeFor } from './clock.ts';
import type { RecordView } from './record.ts';
import { endBlockEarly, strike } from './strikes.ts';

/** Returns its length. */
export function startPenalty(record: RecordView, nowMs: number, { blockForMs, growth }: Call): number {
  const durationMs = growth === undefined ? blockForMs : strike(record, growth, nowMs);
  record.timeMs = nowMs;
  record.blockedUntilMs = nowMs + durationMs;
  return durationMs;
}

/** Leaves a block made by `block()`. */
export function liftPenalty(record: RecordView): void {
  if (record.blockedUntilMs > -Infinity) record.blockedUntilMs = record.manualBlockUntilMs;
}

/** A shorter block never cuts a longer one. */
export function block(record: RecordView, durationMs: number, clockMs: number): void {
  const nowMs = timeFor(alignedTo(record, clockMs, false), clockMs);
  if (record.timeMs === -Infinity) record.setSlots(record.meters, nowMs);
  record.timeMs = nowMs;
  record.blockedUntilMs = Math.max(record.blockedUntilMs, nowMs + durationMs);
  record.manualBlockUntilMs = Math.max(record.manualBlockUntilMs, nowMs + durationMs);
}

/** Strikes stay. */
export function unblock(record: RecordView, clockMs: number): void {
  if (record.strikes !== undefined) endBlockEarly(record, timeFor(alignedTo(record, clockMs, false), clockMs));
  if (record.manualBlockUntilMs > -Infinity) record.manualBlockUntilMs = -Infinity;
  liftPenalty(record);
}
