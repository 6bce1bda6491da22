import { CALENDAR_UNITS, type Calendar, type Period } from '../limits/calendar.ts';
import { DAY_MS } from '../limits/duration.ts';
import type { CalendarUnit } from '../limits/types.ts';
import { Counter, debtWithin } from './counters.ts';
import { AT, EMPTY_AT, EXTRA, type Gauge, Mechanism, type MeterSpec, RUN, type Slots, USED } from './meter.ts';

/** No change of a zone's offset has moved its clocks further. */
export const MAX_SHIFT_MS: number = DAY_MS;

/** A calendar window's `perMs`: no period is longer. Slots in debt are stored with it, so it never changes. */
export const longestPeriodMs = (unit: CalendarUnit): number => CALENDAR_UNITS[unit].mostDays * DAY_MS + MAX_SHIFT_MS;

/**
 * A count that ends with the period in which it began, whatever calendar reads it later. `AT` is that period's start, and
 * `EMPTY_AT` its end. `EXTRA` is debt, which the next period alone pays; with any, `EMPTY_AT` is `perMs` later.
 */
export class CalendarWindow extends Counter {
  declare readonly calendar: Calendar;

  constructor(spec: MeterSpec, calendar: Calendar) {
    super(Mechanism.CALENDAR, spec, calendar);
  }

  read({ cells }: Slots, slot: number, nowMs: number, gauge: Gauge): void {
    const [used, debt, emptyAtMs] = [cells[slot + USED], cells[slot + EXTRA], cells[slot + EMPTY_AT]];
    const endMs = debt > 0 ? emptyAtMs - this.perMs : emptyAtMs;
    const owed = debt > 0 ? debtWithin(this.limit, used, debt) : 0;
    if (nowMs < endMs) {
      gauge.period = { startMs: cells[slot + AT], endMs };
      gauge.used = used;
      gauge.extra = owed;
      gauge.run = cells[slot + RUN];
    } else {
      gauge.period = this.calendar.periodAt(nowMs);
      gauge.used = gauge.period.startMs <= endMs ? owed : 0;
      gauge.extra = gauge.run = 0;
    }
    gauge.phase = nowMs - gauge.period.startMs;
    gauge.lifeMs = gauge.used > 0 ? emptyAtMs - nowMs : 0;
  }

  protected save(cells: Float64Array, slot: number, _nowMs: number, gauge: Gauge, change: number): void {
    gauge.extra = debtWithin(this.limit, gauge.used, gauge.extra + change);
    cells[slot + AT] = (gauge.period as Period).startMs;
    cells[slot + EXTRA] = gauge.extra;
  }

  /** A small step back leaves the period's end where it is: were it moved, the rest of the period would count anew. */
  override clamp(slots: Slots, slot: number, writtenMs: number, nowMs: number): void {
    if (slots.cells[slot + AT] - nowMs > MAX_SHIFT_MS) super.clamp(slots, slot, writtenMs, nowMs);
  }

  override commonPhase(nowMs: number): number {
    return nowMs - this.calendar.periodAt(nowMs).startMs;
  }

  override lifeAfterChargeMs(gauge: Gauge): number {
    return timeToEndMs(gauge) + (gauge.extra > 0 ? this.perMs : 0);
  }

  override resetAfterMs(gauge: Gauge): number {
    return gauge.used === 0 ? 0 : this.timeToFreeMs(gauge, gauge.used);
  }

  timeToFreeMs(gauge: Gauge, excess: number): number {
    if (excess <= gauge.used - gauge.extra) return timeToEndMs(gauge);
    // Where another process stored a zone that this runtime lacks, the longest that a period can be has to do.
    if (!this.calendar.isKnown) return timeToEndMs(gauge) + this.perMs;
    const { endMs } = gauge.period as Period;
    return timeToEndMs(gauge) + this.calendar.periodAt(endMs).endMs - endMs;
  }

  shortestSpanMs(units: number, room: number): number {
    if (units <= room) return 0;
    const wholePeriods = Math.ceil(units / room) - 2;
    return Math.max(0, wholePeriods * CALENDAR_UNITS[this.calendar.unit].fewestDays * DAY_MS - MAX_SHIFT_MS);
  }
}

function timeToEndMs({ period, phase }: Gauge): number {
  const { startMs, endMs } = period as Period;
  return endMs - startMs - phase;
}
