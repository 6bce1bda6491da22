// What every algorithm shares: its state is one slot of five numbers, and it reports through a gauge.

import type { Calendar, Period } from '../limits/calendar.ts';

/** Units in use when the slot was written. */
export const USED = 0;
/** The time from which the algorithm counts: see each one. */
export const AT = 1;
/** One more number of the algorithm's own. */
export const EXTRA = 2;
/** Names an unbroken stretch of usage. A refund counts only within the run that it was charged in. */
export const RUN = 3;
/** From this time the slot holds nothing, whatever limit reads it. So cleaning up never changes a decision. */
export const EMPTY_AT = 4;
export const SLOT_WIDTH = 5;

/** Debt stops here, so that sums stay exact. */
export const MAX_USED = 2e15;
/** Spans stop here, some 70,000 years on, so that times stay exact. */
export const MAX_SPAN_MS = 2 ** 51;

/** State that does not fit in five numbers. */
export interface List {
  /** Stored rows hold this, so it never changes. */
  readonly kind: number;
  copy(): List;
  /** All that it must remember, for a store that keeps bytes. */
  pack(): PackedList;
}

export const ListKind = { SERIES: 1, HOLDERS: 2, LATE_REFUNDS: 3 } as const;

export interface PackedList {
  readonly numbers: ArrayLike<number>;
  readonly labels?: readonly (string | null | undefined)[] | undefined;
}

/** Where slots live: flat numbers, and lists by their slot's offset. */
export interface Slots {
  readonly cells: Float64Array;
  readonly lists: Map<number, List>;
}

/** One limit's usage at one moment: the few numbers from which every figure of a decision follows. */
export class Gauge {
  used = 0;
  /** How far the algorithm is towards freeing more. */
  phase = 0;
  extra = 0;
  /** The time until the slot's `EMPTY_AT`. */
  lifeMs = 0;
  /** 0 when no run is under way. */
  run = 0;
  /** Tells a charge from others of its run: its time, its entry in a series, or its holder. */
  mark = 0;
  /** For a calendar window, the period that its usage counts in. */
  period: Period | undefined = undefined;

  clear(): void {
    this.used = this.phase = this.extra = this.lifeMs = this.run = 0;
  }
}

/** The arithmetic behind a limit. Stored limits hold these numbers, so they never change. */
export const Mechanism = { FIXED: 1, STEPPED: 2, CONTINUOUS: 3, SLIDING: 4, CONCURRENCY: 5, CALENDAR: 6 } as const;

/** What every limit has. */
export interface MeterSpec {
  /** Whose usage this is: the algorithm, the period and the name. */
  readonly id: string;
  readonly name: string;
  readonly limit: number;
  /** As a decision reports it, unless its gauge has a period. */
  readonly perMs: number;
}

/** One limit's arithmetic: state, time and cost in; state and figures out. */
export abstract class Meter implements MeterSpec {
  declare readonly mechanism: number;
  declare readonly id: string;
  declare readonly name: string;
  declare readonly limit: number;
  declare readonly perMs: number;
  declare readonly isConcurrency: boolean;
  declare readonly calendar: Calendar | undefined;

  constructor(mechanism: number, spec: MeterSpec, calendar?: Calendar) {
    this.mechanism = mechanism;
    this.id = spec.id;
    this.name = spec.name;
    this.limit = spec.limit;
    this.perMs = spec.perMs;
    this.isConcurrency = mechanism === Mechanism.CONCURRENCY;
    this.calendar = calendar;
  }

  /** Sets the gauge to the usage at `nowMs`. Changes no state. */
  abstract read(slots: Slots, slot: number, nowMs: number, gauge: Gauge): void;

  /** Adds `cost` to a slot just read, and to its gauge. `stamp` is a number that no other charge has. */
  abstract charge(
    slots: Slots,
    slot: number,
    nowMs: number,
    gauge: Gauge,
    cost: number,
    stamp: number,
    label?: string,
  ): void;

  /** Takes `amount` of an earlier charge out of a slot just read, if it still counts there. Says whether it did. */
  abstract giveBack(slots: Slots, slot: number, nowMs: number, gauge: Gauge, amount: number, charged: Gauge): boolean;

  /** Moves a live slot back to `nowMs` from `writtenMs`, the time of its record, and keeps its usage. */
  abstract clamp(slots: Slots, slot: number, writtenMs: number, nowMs: number): void;

  /** The time until `excess` of the gauge's units are free, `excess` being from 1 to all of them. */
  abstract timeToFreeMs(gauge: Gauge, excess: number): number;

  /** No span shorter than this admits `units`, even with nothing used at its start, to calls that may fill `room`. */
  abstract shortestSpanMs(units: number, room: number): number;

  /** Adds to the gauge what `timeToFreeMs` needs from a list. */
  measureWait(_slots: Slots, _slot: number, _nowMs: number, _gauge: Gauge, _excess: number): void {}

  /** The `mark` of the charge just made. */
  abstract markOf(slots: Slots, slot: number, nowMs: number, stamp: number): number;

  /** The phase at `nowMs`, if it is the same for every key. */
  commonPhase(_nowMs: number): number | undefined {
    return 0;
  }

  /** The gauge's `lifeMs` just after a charge. */
  lifeAfterChargeMs(gauge: Gauge): number {
    return Math.min(this.timeToFreeMs(gauge, gauge.used), MAX_SPAN_MS);
  }

  resetAfterMs(gauge: Gauge): number {
    return gauge.used === 0 ? 0 : Math.min(gauge.lifeMs, this.lifeAfterChargeMs(gauge));
  }

  /** The shortest wait after which `need` more units fit. */
  waitMs(gauge: Gauge, need: number): number {
    const excess = gauge.used + need - this.limit;
    if (excess <= 0) return 0;
    if (need > this.limit) return Infinity;
    return this.isConcurrency ? UNKNOWN_WAIT_MS : Math.min(gauge.lifeMs, this.timeToFreeMs(gauge, excess));
  }
}

/** What a decision reports when nobody can know the wait. */
export const UNKNOWN_WAIT_MS = 1000;

export function emptySlot(slots: Slots, slot: number): void {
  slots.cells.fill(0, slot, slot + SLOT_WIDTH);
  slots.cells[slot + EMPTY_AT] = -Infinity;
  slots.lists.delete(slot);
}
