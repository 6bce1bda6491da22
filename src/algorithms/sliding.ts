import { floorToMultiple } from './exact.ts';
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
import { Series } from './series.ts';

/**
 * The sliding window, and the log, which is a window with an entry per call.
 *
 * A window's newest slice is still open: its cost is `EXTRA`, and its time is a period before `EMPTY_AT`. Closed
 * slices, and all of a log's entries, are in the series. No entry with a cost is older than `AT`, so most calls touch
 * the slot alone.
 */
export class Sliding extends Meter {
  /** The width of a window's slices. A log has none. */
  declare readonly precisionMs: number | undefined;

  constructor(spec: MeterSpec, precisionMs?: number) {
    super(Mechanism.SLIDING, spec);
    this.precisionMs = precisionMs;
  }

  get isLog(): boolean {
    return this.precisionMs === undefined;
  }

  read(slots: Slots, slot: number, nowMs: number, gauge: Gauge): void {
    const { cells } = slots;
    gauge.lifeMs = cells[slot + EMPTY_AT] - nowMs;
    if (gauge.lifeMs <= 0) {
      gauge.clear();
      return;
    }
    gauge.used = cells[slot + USED];
    gauge.run = cells[slot + RUN];
    if (cells[slot + AT] > nowMs - this.perMs) return;
    const series = seriesOf(slots, slot);
    gauge.used -= series.costBefore(series.seek(nowMs - this.perMs, 0));
  }

  charge(slots: Slots, slot: number, nowMs: number, gauge: Gauge, cost: number, stamp: number, label?: string): void {
    const { cells } = slots;
    const { precisionMs } = this;
    if (gauge.run === 0) {
      if (cells[slot + RUN] !== 0) emptySlot(slots, slot);
      cells[slot + RUN] = gauge.run = stamp;
      cells[slot + AT] = nowMs;
    } else if (cells[slot + AT] <= nowMs - this.perMs) {
      this.dropExpired(slots, slot, nowMs);
    }
    cells[slot + USED] = gauge.used += cost;
    if (precisionMs === undefined) {
      seriesOf(slots, slot).append(nowMs, cost, label);
    } else {
      const newestMs = cells[slot + EMPTY_AT] - this.perMs;
      if (newestMs < floorToMultiple(nowMs, precisionMs)) this.closeSlice(slots, slot);
      cells[slot + EXTRA] += cost;
      if (cells[slot + EXTRA] === gauge.used) cells[slot + AT] = nowMs;
    }
    gauge.lifeMs = this.perMs;
    cells[slot + EMPTY_AT] = nowMs + this.perMs;
  }

  markOf(slots: Slots, slot: number): number {
    const nextNumber = (slots.lists.get(slot) as Series | undefined)?.nextNumber ?? 0;
    return this.isLog ? nextNumber - 1 : nextNumber;
  }

  giveBack(slots: Slots, slot: number, nowMs: number, gauge: Gauge, amount: number, charged: Gauge): boolean {
    if (gauge.run !== charged.run) return false;
    const { cells } = slots;
    const series = seriesOf(slots, slot);
    const isInOpenSlice = charged.mark === series.nextNumber;
    const index = isInOpenSlice ? series.end : series.indexOf(charged.mark);
    if (index < series.first || (!isInOpenSlice && series.timeOf(index) <= nowMs - this.perMs)) return false;
    if (amount === gauge.used) {
      emptySlot(slots, slot);
      return true;
    }
    this.closeSlice(slots, slot);
    series.reduce(index, amount);
    cells[slot + USED] -= amount;
    while (series.costOf(series.end - 1) === 0) series.dropNewest();
    cells[slot + EMPTY_AT] = series.timeOf(series.end - 1) + this.perMs;
    if (!this.isLog) {
      cells[slot + EXTRA] = series.costOf(series.end - 1);
      series.dropNewest();
    }
    return true;
  }

  clamp(slots: Slots, slot: number, writtenMs: number, nowMs: number): void {
    const { cells } = slots;
    this.dropExpired(slots, slot, writtenMs);
    seriesOf(slots, slot).clampTimes(nowMs);
    cells[slot + AT] = Math.min(cells[slot + AT], nowMs);
    cells[slot + EMPTY_AT] = Math.min(cells[slot + EMPTY_AT], nowMs + this.perMs);
  }

  override measureWait(slots: Slots, slot: number, nowMs: number, gauge: Gauge, excess: number): void {
    gauge.extra = gauge.lifeMs;
    const series = slots.lists.get(slot) as Series | undefined;
    if (series === undefined) return;
    const expiredCost = slots.cells[slot + USED] - gauge.used;
    const index = series.seek(-Infinity, expiredCost + excess);
    if (index < series.end) gauge.extra = series.timeOf(index) + this.perMs - nowMs;
  }

  /** The wait depends on the series, so `measureWait` has put it in the gauge. */
  timeToFreeMs(gauge: Gauge): number {
    return gauge.extra;
  }

  override lifeAfterChargeMs(): number {
    return this.perMs;
  }

  shortestSpanMs(units: number, room: number): number {
    return units > room ? (Math.ceil(units / room) - 1) * this.perMs : 0;
  }

  /** A log's live entries, newest first. */
  *entries(slots: Slots, slot: number, nowMs: number): Generator<{ at: number; cost: number; label?: string }> {
    const series = slots.lists.get(slot) as Series | undefined;
    if (series === undefined) return;
    for (let index = series.end - 1; index >= series.first && series.timeOf(index) > nowMs - this.perMs; index--) {
      const entry = { at: series.timeOf(index), cost: series.costOf(index) };
      const label = series.labelOf(index);
      if (entry.cost > 0) yield label === undefined ? entry : { ...entry, label };
    }
  }

  private closeSlice(slots: Slots, slot: number): void {
    const { cells } = slots;
    if (cells[slot + EXTRA] > 0) seriesOf(slots, slot).append(cells[slot + EMPTY_AT] - this.perMs, cells[slot + EXTRA]);
    cells[slot + EXTRA] = 0;
  }

  private dropExpired(slots: Slots, slot: number, nowMs: number): void {
    const { cells } = slots;
    const series = seriesOf(slots, slot);
    const oldest = series.seek(nowMs - this.perMs, 0);
    cells[slot + USED] -= series.costBefore(oldest);
    cells[slot + AT] = oldest < series.end ? series.timeOf(oldest) : cells[slot + EMPTY_AT] - this.perMs;
    series.dropBefore(oldest);
  }
}

function seriesOf({ lists }: Slots, slot: number): Series {
  let series = lists.get(slot) as Series | undefined;
  if (series === undefined) {
    series = new Series();
    lists.set(slot, series);
  }
  return series;
}
