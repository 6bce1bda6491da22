import { DAY_MS } from '../../limits/duration.ts';
import type { Zone } from '../../limits/zone.ts';
import { AMBIGUOUS_DATE, BAD_TIME, type Skip } from './reasons.ts';

const MINUTE_MS = 60_000;
const MAX_TIME_LENGTH = 64;
/** Outside these a number is something else, such as a duration or a spreadsheet's count of days. */
const EARLIEST_MS = Date.UTC(1980, 0);
const LATEST_MS = Date.UTC(2200, 0);
/** A line further back than this is not a slow request: the clocks have been put back. */
const MAX_STEP_BACK_MS = 10 * MINUTE_MS;

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const CLOCK = String.raw`(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?:\s?([ap])m)?`;
const OFFSET = String.raw`(?: ?(Z|UTC|GMT)?(?:([+-])(\d\d):?(\d\d)?(?: [A-Z]{3,5})?)?)`;
const WEEKDAY = '(?:[a-z]{3},? )?';

/** Each way to write a date, and which of its groups are the year, the month and the day. */
const SPELLINGS = (
  [
    [String.raw`(\d{4})[-/](\d\d?)[-/](\d\d?)[T ]`, 1, 2, 3],
    [String.raw`${WEEKDAY}(\d\d?)[-/ ]([a-z]{3,9})[-/ ](\d{4})[: ]`, 3, 2, 1],
    [String.raw`${WEEKDAY}([a-z]{3,9}) (\d\d?),? (\d{4}),? (?:@ )?`, 3, 1, 2],
    [String.raw`(\d\d?)\.(\d\d?)\.(\d{4}),? `, 3, 2, 1],
  ] as const
).map(([date, year, month, day]) => ({
  pattern: new RegExp(`^\\[?${date}${CLOCK}${OFFSET}\\]?$`, 'i'),
  year,
  month,
  day,
}));
const SINCE_1970 = /^\d{9,19}(?:[.,]\d+)?$/;
const DAY_OR_MONTH_FIRST = /^\d\d?[-/]\d\d?[-/]\d{2,4}\b/;

/** Reads the times of one file, and learns from them how fine they are. */
export class TimeReader {
  hasLackedZone = false;
  /** For each format, the finest step that a request's time was written in. Some leave out a fraction of 0. */
  private readonly stepsMs = new Map<string, number>();
  private readonly zone: Zone | undefined;
  private lastText = '';
  private lastTime: number | Skip = BAD_TIME;
  private lastStepMs = 1;
  private lastLacksZone = false;
  private lastLocalMs = -Infinity;
  private wallMinuteMs = Number.NaN;
  /** The moments at which the zone's clocks show `wallMinuteMs`. They differ in the hour that is repeated. */
  private moments = { firstMs: 0, secondMs: 0 };

  constructor(zone: Zone | undefined) {
    this.zone = zone;
  }

  /** The step of the coarsest format, or 0 if there has been no request. */
  get resolutionMs(): number {
    return Math.max(0, ...this.stepsMs.values());
  }

  /** Says that the last time was a request's. Those of other output tell nothing about the log. */
  confirm(format: string): void {
    if (this.lastStepMs < (this.stepsMs.get(format) ?? Infinity)) this.stepsMs.set(format, this.lastStepMs);
    this.hasLackedZone ||= this.lastLacksZone;
  }

  /** Whole milliseconds since 1970. */
  read(text: string): number | Skip {
    if (text !== this.lastText) {
      const time = text.length > MAX_TIME_LENGTH ? BAD_TIME : this.parse(text);
      this.lastText = text;
      this.lastTime = typeof time !== 'number' || (time >= EARLIEST_MS && time < LATEST_MS) ? time : BAD_TIME;
    }
    return this.lastTime;
  }

  /** When a request began. Among whole seconds only whole seconds are taken off, or most would slip into the last. */
  startOf(endMs: number, durationMs: number): number {
    if (!(durationMs > 0 && durationMs < 30 * DAY_MS)) return endMs;
    return endMs - (this.lastStepMs === 1 ? Math.round(durationMs) : Math.floor(durationMs / 1000) * 1000);
  }

  private parse(text: string): number | Skip {
    this.lastLacksZone = false;
    if (SINCE_1970.test(text)) return this.fromNumber(text);
    for (const { pattern, year, month, day } of SPELLINGS) {
      const match = pattern.exec(text);
      if (match === null) continue;
      const [, , , , hour, minute, second, fraction, half, utc, sign, offsetHours, offsetMinutes = 0] = match;
      const hours = half ? (Number(hour) % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : Number(hour);
      const dayMs = startOfDay(Number(match[year]), match[month], Number(match[day]));
      const seconds = Number(second ?? 0);
      if (Number.isNaN(dayMs) || hours > 23 || Number(minute) > 59 || seconds > 60) return BAD_TIME;
      this.lastStepMs = fraction ? 1 : second ? 1000 : MINUTE_MS;
      const wallMinuteMs = dayMs + (hours * 60 + Number(minute)) * MINUTE_MS;
      const restMs = seconds * 1000 + (fraction ? Number(fraction.slice(0, 3).padEnd(3, '0')) : 0);
      if (!utc && !sign) return this.fromWallTime(wallMinuteMs) + restMs;
      const offsetMs = sign ? (Number(offsetHours) * 60 + Number(offsetMinutes)) * MINUTE_MS : 0;
      return wallMinuteMs + restMs + (sign === '-' ? offsetMs : -offsetMs);
    }
    return DAY_OR_MONTH_FIRST.test(text) ? AMBIGUOUS_DATE : BAD_TIME;
  }

  /** Seconds, or thousandths, millionths or billionths of them: only one of those gives a likely year. */
  private fromNumber(text: string): number {
    const count = Number(text.replace(',', '.'));
    const isSeconds = count * 1000 < LATEST_MS;
    this.lastStepMs = isSeconds && !/[.,]/.test(text) ? 1000 : 1;
    // A float holds .123 as .12299..., which must not lose a millisecond.
    if (isSeconds) return Math.floor(Math.round(count * 1e6) / 1000);
    return Math.floor(count < LATEST_MS ? count : count < LATEST_MS * 1000 ? count / 1000 : count / 1e6);
  }

  private fromWallTime(wallMinuteMs: number): number {
    this.lastLacksZone = true;
    if (this.zone === undefined) return wallMinuteMs;
    if (wallMinuteMs !== this.wallMinuteMs) {
      const firstMs = this.zone.momentOf(wallMinuteMs);
      const laterMs = wallMinuteMs - (this.zone.wallTimeAt(firstMs + DAY_MS) - (firstMs + DAY_MS));
      this.moments = { firstMs, secondMs: this.zone.wallTimeAt(laterMs) === wallMinuteMs ? laterMs : firstMs };
      this.wallMinuteMs = wallMinuteMs;
    }
    const { firstMs, secondMs } = this.moments;
    this.lastLocalMs = firstMs < this.lastLocalMs - MAX_STEP_BACK_MS ? secondMs : firstMs;
    return this.lastLocalMs;
  }
}

/** `NaN` if there is no such day. */
function startOfDay(year: number, monthText: string, day: number): number {
  const month = monthText.length > 2 ? MONTHS.indexOf(monthText.slice(0, 3).toLowerCase()) : Number(monthText) - 1;
  const ms = Date.UTC(year, month, day);
  // Date.UTC takes the years below 100 for 19xx.
  const isReal = year >= 100 && month >= 0 && month < 12 && day >= 1 && (day <= 28 || ms < Date.UTC(year, month + 1));
  return isReal ? ms : Number.NaN;
}
