import { HeadgateError, type InputCode } from '../errors.ts';
import { describe } from './check.ts';

export const DAY_MS = 86_400_000;

/** Far longer than any real duration or rate, and short enough that no pattern can be slow on it. */
export const MAX_TEXT_LENGTH = 100;

const MAX_DURATION_MS = 36_525 * DAY_MS;

/** Largest first. The first spelling is the one that we write. */
const UNITS = [
  { ms: DAY_MS, spellings: ['d', 'day', 'days'] },
  { ms: 3_600_000, spellings: ['h', 'hr', 'hrs', 'hour', 'hours'] },
  { ms: 60_000, spellings: ['m', 'min', 'mins', 'minute', 'minutes'] },
  { ms: 1000, spellings: ['s', 'sec', 'secs', 'second', 'seconds'] },
  { ms: 1, spellings: ['ms', 'msec', 'msecs', 'millisecond', 'milliseconds'] },
];
const WEEK = { ms: 7 * DAY_MS, spellings: ['w', 'wk', 'wks', 'week', 'weeks'] };

/** One amount and its unit; `'1h 30m'` has two. */
const TERM = /([\d.,_]+)[\s-]*([a-z]+)\s*/giy;

/** Digits, perhaps grouped in threes, perhaps with a fraction. */
const DECIMAL = /^(\d*|[1-9]\d{0,2}(?:[,_\s]\d{3})+)(?:\.(\d+))?$/;

/** Whole milliseconds from a number or text. `maxMs: Infinity` admits `Infinity` too, but no more finite values. */
export function parseDuration(
  value: unknown,
  name: string,
  code: InputCode,
  { minMs = 0, maxMs = MAX_DURATION_MS }: { minMs?: number; maxMs?: number } = {},
): number {
  const fail = (problem: string): never => {
    throw new HeadgateError(code, `${name} is ${describe(value)}, ${problem}`);
  };
  const ms = typeof value === 'string' ? readDuration(value, fail) : value;
  if (typeof ms !== 'number' || Number.isNaN(ms)) {
    return fail("but must be a duration. Write milliseconds, or text such as '30s' or '15 min'.");
  }
  if (ms === Infinity && maxMs === Infinity) return ms;
  const longestMs = Math.min(maxMs, MAX_DURATION_MS);
  if (ms < minMs || ms > longestMs) {
    const longest = longestMs === MAX_DURATION_MS ? '100 years' : formatDuration(longestMs);
    return fail(`but must be from ${formatDuration(minMs)} to ${longest}${maxMs === Infinity ? ', or Infinity' : ''}.`);
  }
  if (!Number.isInteger(ms)) return fail(`but must be whole milliseconds. Round it, or for seconds write '${ms}s'.`);
  // Adding 0 turns -0 into 0.
  return ms + 0;
}

/** The milliseconds in `text`. `fail` gets the rest of a sentence that began by quoting it. */
export function readDuration(text: string, fail: (problem: string) => never): number {
  const unreadable = "which is not a duration. Write a number and a unit, such as '500ms', '1.5s', '15 min' or '7d'.";
  if (text.length > MAX_TEXT_LENGTH) fail(unreadable);
  const trimmed = text.trim();
  if (/^\d+$/.test(trimmed)) fail(`which has no unit of time. Write '${trimmed}s' or '${trimmed}ms'.`);

  const terms = [...trimmed.matchAll(TERM)];
  if (terms.length === 0 || terms.map(([term]) => term).join('') !== trimmed) fail(unreadable);
  let totalMs = 0;
  let lastUnitMs = Infinity;
  for (const [, amount, unit] of terms) {
    const unitMs = readUnit(unit, fail);
    if (unitMs >= lastUnitMs || !DECIMAL.test(amount)) fail(unreadable);
    // '1.000ms' is a thousand in much of the world.
    const ms = unitMs === 1 && amount.includes('.') ? undefined : wholeProduct(amount, unitMs);
    totalMs += ms ?? fail("but time is counted in whole milliseconds. Write a whole number of them, such as '1500ms'.");
    lastUnitMs = unitMs;
  }
  return totalMs;
}

function readUnit(unit: string, fail: (problem: string) => never): number {
  const spelling = unit.toLowerCase();
  if (unit === 'M') fail("where M may be minutes or months. Write 'min' for minutes, or '30d' for a month.");
  if (/^(mos?|mon|mths?|months?)$/.test(spelling)) fail("but months differ in length. Write days, such as '30d'.");
  if (/^(y|yrs?|years?)$/.test(spelling)) fail("but years differ in length. Write days, such as '365d'.");
  const known = [WEEK, ...UNITS].find(({ spellings }) => spellings.includes(spelling));
  return known?.ms ?? fail(`but '${unit}' is not a unit of time. Write ms, s, min, h, d or w.`);
}

/** Decimal text times `factor`, if that is a whole number. Exact, where `1.1 * 1000` in floats is not. */
export function wholeProduct(decimal: string, factor: number): number | undefined {
  const match = DECIMAL.exec(decimal);
  if (!match) return undefined;
  const [, whole, fraction = ''] = match;
  const scaled = BigInt(whole.replace(/\D/g, '') + fraction) * BigInt(factor);
  const scale = 10n ** BigInt(fraction.length);
  return scaled % scale === 0n ? Number(scaled / scale) : undefined;
}

/** In the largest whole unit: `1s`, `90s`, `15m`. Unnamed limits are stored under this text. */
export function formatDuration(ms: number): string {
  const unit = UNITS.find((candidate) => ms >= candidate.ms && ms % candidate.ms === 0);
  return unit ? `${ms / unit.ms}${unit.spellings[0]}` : `${ms}ms`;
}
