import type { Meter, Slots } from '../algorithms/meter.ts';
import type { Plan } from '../algorithms/plan.ts';

export const NO_SLOT = -1;

export interface StoredLimits {
  readonly plan: Plan;
  readonly untilMs: number;
}

/**
 * One key's state under one limiter name, as a store shows it to the rules. A key with no record is shown as an empty
 * one, whose times are `-Infinity`; the rules call `setSlots` before they write to that.
 */
export interface RecordView extends Slots {
  /** The last write to its usage or block. */
  timeMs: number;
  blockedUntilMs: number;
  /** The end of the block from `block()`, which no refund lifts. */
  manualBlockUntilMs: number;
  storedLimits: StoredLimits | undefined;
  /** The limits that it has slots for. */
  readonly meters: readonly Meter[];
  /** Where in `cells` the meter's slot is, or `NO_SLOT`. `guess` is where in `meters` to look first. */
  slotOf(meter: Meter, guess: number): number;
  /** Gives it slots for just these limits, keeping their usage. Any slot may move. */
  setSlots(meters: readonly Meter[], nowMs: number): void;
  /** A number above 0 that no other charge on the record has had, in any process. */
  newStamp(): number;
  /** A record like it, to change without effect. */
  copy(): RecordView;
}
