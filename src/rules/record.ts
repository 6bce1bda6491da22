import type { Meter, Slots } from '../algorithms/meter.ts';
import type { Plan } from '../algorithms/plan.ts';

export const NO_SLOT = -1;

/** Limits that were stored with a key at one time. */
export interface StoredPart {
  /** The name that was merged: its plan has that one limit, or none. With no name, the plan replaces a call's. */
  readonly name: string | undefined;
  readonly plan: Plan;
}

export interface TimedPart extends StoredPart {
  readonly untilMs: number;
}

/** Never empty. A part with no name is the first. */
export type StoredLimits<Part = TimedPart> = readonly Part[];

/** What a key's blocks have been, under a `blockFor` that grows. */
export interface Strikes {
  readonly count: number;
  /** Whether a call has been allowed since the latest block, so that the next one is a new strike. */
  readonly isArmed: boolean;
  readonly forgetAtMs: number;
  /** Kept for `unblock`, which ends a block early. */
  readonly forgetAfterMs: number;
  /** Tells the latest block from others. */
  readonly blockId: number;
  // These two are what a refund goes back to.
  readonly previousBlockId: number;
  readonly previousForgetAtMs: number;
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
  strikes: Strikes | undefined;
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
