// Where the periods of a calendar window start and end.

import { wallTimeOf } from './anchor.ts';
import { Cache } from './cache.ts';
import { DAY_MS } from './duration.ts';
import { ownCopy } from './text.ts';
import type { CalendarUnit, CalendarWindow } from './types.ts';
import { type Zone, zoneNamed } from './zone.ts';

/** About 10 MB. Half as many can be in use at once and never be worked out twice. */
const MAX_CACHED_CALENDARS = 40_000;

/** How many days a period has at least and at most, and how many months if it is counted in those. */
export const CALENDAR_UNITS: Record<CalendarUnit, { fewestDays: number; mostDays: number; months: number }> = {
  day: { fewestDays: 1, mostDays: 1, months: 0 },
  week: { fewestDays: 7, mostDays: 7, months: 0 },
  month: { fewestDays: 28, mostDays: 31, months: 1 },
  year: { fewestDays: 365, mostDays: 366, months: 12 },
};

/** Midnight on a Monday that was a 1 January. */
const DEFAULT_ANCHOR = '2001-01-01';

/** From `startMs` up to, but not including, `endMs`. */
export interface Period {
  readonly startMs: number;
  readonly endMs: number;
}

const NO_PERIOD: Period = { startMs: 0, endMs: 0 };

export class Calendar {
  /** All that its periods depend on, in printable ASCII. Stored limits hold it, so it is part of the stored format. */
  readonly key: string;
  readonly unit: CalendarUnit;
  readonly timeZone: string;
  private readonly anchor: number | string;
  private anchorWallMs: number | undefined;
  // Around a period's end, calls ask for both sides of it.
  private latest = NO_PERIOD;
  private previous = NO_PERIOD;

  constructor(key: string) {
    const [unit, timeZone, anchor] = key.split(',');
    this.key = key;
    this.unit = unit as CalendarUnit;
    this.timeZone = timeZone;
    this.anchor = Number.isNaN(Number(anchor)) ? anchor : Number(anchor);
  }

  /** False if another process stored it, whose runtime has a time zone that this one lacks. */
  get isKnown(): boolean {
    return this.anchorWallMs !== undefined || zoneNamed(this.timeZone) !== undefined;
  }

  periodAt(ms: number): Period {
    const { latest, previous } = this;
    if (ms >= latest.startMs && ms < latest.endMs) return latest;
    if (ms >= previous.startMs && ms < previous.endMs) return previous;
    this.previous = latest;
    this.latest = this.findPeriod(ms, zoneNamed(this.timeZone) as Zone);
    return this.latest;
  }

  private findPeriod(ms: number, zone: Zone): Period {
    this.anchorWallMs ??= wallTimeOf(this.anchor, zone);
    const { anchorWallMs, unit } = this;
    const startOf = (count: number): number => zone.momentOf(periodsAfter(anchorWallMs, count, unit));
    let count = periodsBetween(anchorWallMs, ms, unit);
    let [startMs, endMs] = [startOf(count), startOf(count + 1)];
    while (startMs > ms) [startMs, endMs] = [startOf(--count), startMs];
    while (endMs <= ms) [startMs, endMs] = [endMs, startOf(++count + 1)];
    return { startMs, endMs };
  }
}

const monthNumberOf = (date: Date): number => date.getUTCFullYear() * 12 + date.getUTCMonth();

/** Right to within one or two. */
function periodsBetween(fromMs: number, toMs: number, unit: CalendarUnit): number {
  const { mostDays, months } = CALENDAR_UNITS[unit];
  if (months === 0) return Math.floor((toMs - fromMs) / (mostDays * DAY_MS));
  return Math.floor((monthNumberOf(new Date(toMs)) - monthNumberOf(new Date(fromMs))) / months);
}

/** The wall time that many periods on. A date that the month lacks is its last day. */
function periodsAfter(wallMs: number, count: number, unit: CalendarUnit): number {
  const { mostDays, months } = CALENDAR_UNITS[unit];
  if (months === 0) return wallMs + count * mostDays * DAY_MS;
  const date = new Date(wallMs);
  const day = date.getUTCDate();
  // Day 0 of a month is the last of the one before.
  date.setUTCMonth(date.getUTCMonth() + count * months + 1, 0);
  return date.setUTCDate(Math.min(day, date.getUTCDate()));
}

const calendars = new Cache<Calendar>(MAX_CACHED_CALENDARS);

export function calendarOf({ per, timeZone = 'UTC', anchor = DEFAULT_ANCHOR }: CalendarWindow): Calendar {
  return calendarWithKey(`${per},${timeZone},${anchor}`);
}

export function calendarWithKey(key: string): Calendar {
  const known = calendars.get(key);
  if (known !== undefined) return known;
  const calendar = new Calendar(ownCopy(key));
  return calendars.set(calendar.key, calendar);
}
