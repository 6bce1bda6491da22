// The algorithms whose whole state is a count and a time.

import type { Align } from '../limits/types.ts';
import { floorOfProduct, floorToMultiple, remainderOfProduct } from './exact.ts';
import { admitRefund } from './late-refunds.ts';
import {
  AT,
  EMPTY_AT,
  EXTRA,
  emptySlot,
  type Gauge,
  Mechanism,
  Meter,
  type MeterSpec,
  RUN,
  type Slots,
  USED,
} from './meter.ts';

export abstract class Counter extends Meter {
  /** The time that a bucket takes to fill from empty. A window has none: its run ends with it. */
  protected get fillMs(): number | undefined {
    return undefined;
  }

  /** Writes `AT` and `EXTRA` from a gauge whose count has just moved by `change`. */
  protected abstract save(cells: Float64Array, slot: number, nowMs: number, gauge: Gauge, change: number): void;

  charge({ cells }: Slots, slot: number, nowMs: number, gauge: Gauge, cost: number, stamp: number): void {
    gauge.used += cost;
    if (gauge.run === 0) gauge.run = stamp;
    this.save(cells, slot, nowMs, gauge, cost);
    gauge.lifeMs = this.lifeAfterChargeMs(gauge);
    cells[slot + USED] = gauge.used;
    cells[slot + RUN] = gauge.run;
    cells[slot + EMPTY_AT] = nowMs + gauge.lifeMs;
  }

  giveBack(slots: Slots, slot: number, nowMs: number, gauge: Gauge, amount: number, charged: Gauge): boolean {
    if (gauge.run !== charged.run) return false;
    const { limit, fillMs } = this;
    const admitted =
      fillMs === undefined ? amount : admitRefund(slots, slot, { limit, fillMs }, nowMs, amount, charged);
    if (admitted === 0) return false;
    if (admitted >= gauge.used) emptySlot(slots, slot);
    else this.charge(slots, slot, nowMs, gauge, -admitted, gauge.run);
    return true;
  }

  clamp({ cells }: Slots, slot: number, _writtenMs: number, nowMs: number): void {
    const aheadMs = Math.max(0, cells[slot + AT] - nowMs);
    cells[slot + AT] -= aheadMs;
    cells[slot + EMPTY_AT] -= aheadMs;
  }

  markOf(_slots: Slots, _slot: number, nowMs: number): number {
    return nowMs;
  }
}

/**
 * A token bucket that fills continuously, and GCRA. `AT` is the last charge; the phase is part of a token, in 1/per.
 */
export class ContinuousBucket extends Counter {
  declare readonly refill: number;

  constructor(spec: MeterSpec, refill: number) {
    super(Mechanism.CONTINUOUS, spec);
    this.refill = refill;
  }

  protected override get fillMs(): number {
    return floorOfProduct(this.limit, this.perMs, this.refill - 1, this.refill);
  }

  override commonPhase(): undefined {}

  read({ cells }: Slots, slot: number, nowMs: number, gauge: Gauge): void {
    gauge.lifeMs = cells[slot + EMPTY_AT] - nowMs;
    if (gauge.lifeMs > 0) {
      const elapsedMs = nowMs - cells[slot + AT];
      const part = cells[slot + EXTRA];
      gauge.used = cells[slot + USED] - floorOfProduct(elapsedMs, this.refill, part, this.perMs);
      gauge.phase = remainderOfProduct(elapsedMs, this.refill, part, this.perMs);
      gauge.run = cells[slot + RUN];
      if (gauge.used > 0) return;
    }
    gauge.clear();
  }

  protected save(cells: Float64Array, slot: number, nowMs: number, gauge: Gauge): void {
    cells[slot + AT] = nowMs;
    cells[slot + EXTRA] = gauge.phase;
  }

  timeToFreeMs(gauge: Gauge, excess: number): number {
    return floorOfProduct(excess, this.perMs, this.refill - 1 - gauge.phase, this.refill);
  }

  shortestSpanMs(units: number, room: number): number {
    return units > room ? floorOfProduct(units - room, this.perMs, 0, this.refill) : 0;
  }
}

/**
 * A count that falls once each period. `AT` is the start of a step; the phase is the time since the current one began.
 */
export abstract class Stepper extends Counter {
  declare readonly isEpochAligned: boolean;
  private lastStartMs = 0;

  constructor(mechanism: number, spec: MeterSpec, align: Align | undefined) {
    super(mechanism, spec);
    this.isEpochAligned = align !== 'first-call';
  }

  override commonPhase(nowMs: number): number | undefined {
    return this.isEpochAligned ? nowMs - floorToMultiple(nowMs, this.perMs) : undefined;
  }

  private stepStartAt(atMs: number): number {
    // On the epoch all keys share their steps, so the last start found saves a division.
    if (atMs === this.lastStartMs || !this.isEpochAligned) return atMs;
    this.lastStartMs = floorToMultiple(atMs, this.perMs);
    return this.lastStartMs;
  }

  /** Lowers the gauge for `steps` whole periods, which may be none. */
  protected abstract step(gauge: Gauge, steps: number): void;

  read({ cells }: Slots, slot: number, nowMs: number, gauge: Gauge): void {
    const { perMs } = this;
    gauge.lifeMs = cells[slot + EMPTY_AT] - nowMs;
    if (gauge.lifeMs > 0) {
      // A clamp, or another alignment, may have left `AT` inside a step.
      const elapsedMs = nowMs - this.stepStartAt(cells[slot + AT]);
      const steps = elapsedMs < perMs ? 0 : Math.floor(elapsedMs / perMs);
      gauge.used = cells[slot + USED];
      gauge.phase = elapsedMs - steps * perMs;
      gauge.extra = cells[slot + EXTRA];
      gauge.run = cells[slot + RUN];
      this.step(gauge, steps);
      if (gauge.used > 0) return;
    }
    gauge.clear();
    gauge.phase = this.commonPhase(nowMs) ?? 0;
  }

  protected save(cells: Float64Array, slot: number, nowMs: number, gauge: Gauge, _change: number): void {
    cells[slot + AT] = nowMs - gauge.phase;
    cells[slot + EXTRA] = gauge.extra;
  }
}

/** A token bucket that gains its refill all at once. */
export class SteppedBucket extends Stepper {
  declare readonly refill: number;

  constructor(spec: MeterSpec, refill: number, align: Align | undefined) {
    super(Mechanism.STEPPED, spec, align);
    this.refill = refill;
  }

  protected override get fillMs(): number {
    return Math.ceil(this.limit / this.refill) * this.perMs;
  }

  protected step(gauge: Gauge, steps: number): void {
    gauge.used -= steps * this.refill;
    gauge.extra = 0;
  }

  timeToFreeMs(gauge: Gauge, excess: number): number {
    return Math.ceil(excess / this.refill) * this.perMs - gauge.phase;
  }

  shortestSpanMs(units: number, room: number): number {
    return Math.max(0, Math.ceil((units - room) / this.refill) - 1) * this.perMs;
  }
}

/** A window's debt is at most what it has used above its limit. A limit of 0 would never pay one, so it has none. */
export function debtWithin(limit: number, used: number, debt: number): number {
  return limit === 0 ? 0 : Math.max(0, Math.min(debt, used - limit));
}

/**
 * A count that ends with its window. `EXTRA` is debt: what a settle put above the limit, which later windows pay.
 * Usage above a limit that was merely lowered is not debt.
 */
export class FixedWindow extends Stepper {
  constructor(spec: MeterSpec, align: Align | undefined) {
    super(Mechanism.FIXED, spec, align);
  }

  protected step(gauge: Gauge, steps: number): void {
    if (gauge.extra > 0) gauge.extra = debtWithin(this.limit, gauge.used, gauge.extra);
    if (steps === 0) return;
    gauge.used = gauge.extra - (steps - 1) * this.limit;
    gauge.run = 0;
    gauge.extra = debtWithin(this.limit, gauge.used, gauge.used);
  }

  protected override save(cells: Float64Array, slot: number, nowMs: number, gauge: Gauge, change: number): void {
    gauge.extra = gauge.used > this.limit ? debtWithin(this.limit, gauge.used, gauge.extra + change) : 0;
    super.save(cells, slot, nowMs, gauge, change);
  }

  timeToFreeMs(gauge: Gauge, excess: number): number {
    const debtToPay = excess - (gauge.used - gauge.extra);
    return (debtToPay > 0 ? 1 + Math.ceil(debtToPay / this.limit) : 1) * this.perMs - gauge.phase;
  }

  shortestSpanMs(units: number, room: number): number {
    return units > room ? (Math.ceil(units / room) - 2) * this.perMs : 0;
  }
}
