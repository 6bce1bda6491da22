import { HeadgateError, type InputCode } from '../errors.ts';
import { describe, MAX_COUNT, MAX_READ_LENGTH } from './check.ts';
import { formatDuration, MAX_TEXT_LENGTH, readDuration, wholeProduct } from './duration.ts';
import { PERIOD_RANGE } from './limit.ts';
import type { CalendarUnit, CalendarWindow, SlidingWindow } from './types.ts';

// A comma parts two rates only after a unit; between digits it groups thousands.
const BETWEEN_RATES = /[;\n]|(?<=[a-z]\s?),|\sand\s/i;

// Any other word is refused, since it may scale the count: '10 MB/s' is not ten a second.
const THINGS =
  'r|reqs?|requests?|calls?|hits?|quer(?:y|ies)|ops?|operations?|tokens?|points?|credits?|units?|' +
  'msgs?|messages?|emails?|events?|jobs?|attempts?|tr(?:y|ies)|logins?|times?|x';

/** The count, its multiplier, and the period: as text, or as the last letter of `rps`, `tpm` and their kin. */
const RATE = new RegExp(
  String.raw`^(\d(?:[\d.,_\s]*\d)?)\s*(k|m|thousand|million)?\s*` +
    String.raw`(?:(?:${THINGS})?\s*(?:\/|\b(?:per|every|each|in|an?)\b)\s*(\S.*)|[rqt]p([smhd]))$`,
  'i',
);

const MULTIPLIERS: Record<string, number> = { k: 1e3, thousand: 1e3, m: 1e6, million: 1e6 };

const CALENDAR_PERIOD = /^calendar[\s-]+(day|week|month|year)$/i;
/** Periods that have no fixed length. */
const MONTH_OR_YEAR = /^(?:1\s*)?(?:(mo|mon|mth|month)|y|yr|year)$/i;

/** The limits that text such as `'100/min'` or `'10/s; 1000/calendar month'` stands for. */
export function parseRates(text: string, code: InputCode): (SlidingWindow | CalendarWindow)[] {
  if (text.length > MAX_READ_LENGTH) {
    const advice = `Write at most ${MAX_READ_LENGTH}, such as '10/s; 100/min'.`;
    throw new HeadgateError(code, `The rates are ${describe(text)}. ${advice}`);
  }
  const rates = text
    .split(BETWEEN_RATES)
    .map((rate) => rate.trim())
    .filter((rate) => rate !== '');
  return (rates.length > 0 ? rates : [text]).map((rate) => parseRate(rate, code));
}

function parseRate(text: string, code: InputCode): SlidingWindow | CalendarWindow {
  const fail = (problem: string): never => {
    throw new HeadgateError(code, `The rate is ${describe(text)}, ${problem}`);
  };
  if (/^\d{1,15}$/.test(text)) fail(`which has no period. Write one, such as '${text}/s' or '${text}/min'.`);
  const match =
    (text.length <= MAX_TEXT_LENGTH && RATE.exec(text)) ||
    fail("which cannot be read. Write a count and a period, such as '100/min' or '5 per 15 minutes', or 'unlimited'.");
  const [, count, multiplier, period = match[4].toLowerCase()] = match;

  const limit = readCount(count, multiplier ? MULTIPLIERS[multiplier.toLowerCase()] : 1, fail);
  const unit = CALENDAR_PERIOD.exec(period)?.[1].toLowerCase() as CalendarUnit | undefined;
  if (unit !== undefined) return { algorithm: 'calendarWindow', limit, per: unit };
  const per = readDuration(/^[a-z]/i.test(period) ? `1${period}` : period, (problem) =>
    fail(problem + calendarAdvice(limit, period)),
  );
  if (per < PERIOD_RANGE.minMs || per > PERIOD_RANGE.maxMs) {
    fail(`but its period must be from ${formatDuration(PERIOD_RANGE.minMs)} to ${formatDuration(PERIOD_RANGE.maxMs)}.`);
  }
  return { algorithm: 'slidingWindow', limit, per };
}

function calendarAdvice(limit: number, period: string): string {
  const match = MONTH_OR_YEAR.exec(period);
  if (match) return ` Or follow the calendar: '${limit}/calendar ${match[1] ? 'month' : 'year'}'.`;
  return /^calendar/i.test(period) ? ` A calendar has a day, week, month or year: '${limit}/calendar month'.` : '';
}

function readCount(text: string, multiplier: number, fail: (problem: string) => never): number {
  if (/^[1-9]\d{0,2}(\.\d{3})+$/.test(text)) {
    fail(`where the dot may mark thousands or a fraction. For thousands, write ${text.replaceAll('.', '')}.`);
  }
  const count =
    wholeProduct(text, multiplier) ??
    fail("but its count must be a whole number, such as 1000 or 1,000. For 1.5 a second, write '3/2s'.");
  return count <= MAX_COUNT ? count : fail("but its count must be at most 10^14. For no limit, write 'unlimited'.");
}
