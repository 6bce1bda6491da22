// A calendar window's anchor: a moment at which one of its periods starts.

import { HeadgateError, type InputCode } from '../errors.ts';
import { warnOnce } from '../warn.ts';
import { Cache } from './cache.ts';
import { describe } from './check.ts';
import { ownCopy } from './text.ts';
import type { Zone } from './zone.ts';

/** The years 1 to 9999, which ISO text can name too. */
const [FIRST_MS, LAST_MS] = [-62_135_596_800_000, 253_402_300_799_999];
/** As seconds these are the years 2001 to 2096; as milliseconds, some weeks of 1970. */
const [FIRST_LIKE_SECONDS, LAST_LIKE_SECONDS] = [1e9, 4e9];
/** Taken as milliseconds, a billing day would start every period on the 1st. */
const LAST_DAY_OF_MONTH = 31;
const HOUR_MS = 3_600_000;
const MAX_ISO_LENGTH = 40;
const MAX_CACHED_TEXTS = 40_000;

const DATE_AS_NUMBER = /^(20\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$/;
const ISO_TEXT =
  /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?:(:\d\d)(?:\.(\d{1,9}))?)?(Z|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)?)?$/;

interface Reading {
  readonly wallMs: number;
  /** Of the wall clock that the text shows, if it says. */
  readonly offsetMs: number | undefined;
}

/** Customers' anchors come with every call. */
const readings = new Cache<Reading>(MAX_CACHED_TEXTS);

/** The anchor as JSON keeps it: a `Date` becomes its milliseconds. */
export function checkAnchor(anchor: unknown, code: InputCode): number | string {
  if (typeof anchor === 'string' && readingOf(anchor) !== undefined) return anchor;
  // A Date may be of another realm, such as Jest's sandbox.
  const isDate = Object.prototype.toString.call(anchor) === '[object Date]';
  const ms = isDate ? (anchor as Date).getTime() : anchor;
  if (typeof ms !== 'number' || !Number.isInteger(ms) || ms < FIRST_MS || ms > LAST_MS) {
    throw new HeadgateError(
      code,
      `anchor is ${isDate ? 'an invalid Date' : describe(anchor)}, which is not a moment in the years 1 to 9999. Write ` +
        "a Date, whole epoch milliseconds, or ISO text such as '2026-01-31' or '2026-01-31T09:00'.",
    );
  }
  if (ms >= 1 && ms <= LAST_DAY_OF_MONTH) {
    const date = `'2026-01-${String(ms).padStart(2, '0')}'`;
    throw new HeadgateError(
      code,
      `anchor is ${ms}, but must be a moment, not a day of the month. Write a date such as ${date}.`,
    );
  }
  if (ms < FIRST_LIKE_SECONDS && DATE_AS_NUMBER.test(`${ms}`)) {
    const date = `${ms}`.replace(DATE_AS_NUMBER, "'$1-$2-$3'");
    throw new HeadgateError(code, `anchor is ${ms}, but a number is epoch milliseconds. For a date, write ${date}.`);
  }
  if (ms >= FIRST_LIKE_SECONDS && ms <= LAST_LIKE_SECONDS && !isDate && ms % HOUR_MS !== 0) {
    const advice = 'If it is in seconds, as billing systems often give it, multiply it by 1000.';
    warnOnce('anchor in seconds', `A calendar window's anchor is ${ms}, which as milliseconds is in 1970. ${advice}`);
  }
  // Adding 0 turns -0 into 0.
  return ms + 0;
}

/** What the zone's clocks show at an anchor that has been checked. */
export function wallTimeOf(anchor: number | string, zone: Zone): number {
  if (typeof anchor === 'number') return zone.wallTimeAt(anchor);
  const { wallMs, offsetMs } = readingOf(anchor) as Reading;
  return offsetMs === undefined ? wallMs : zone.wallTimeAt(wallMs - offsetMs);
}

function readingOf(text: string): Reading | undefined {
  if (text.length > MAX_ISO_LENGTH) return undefined;
  const known = readings.get(text);
  const match = known === undefined && ISO_TEXT.exec(text);
  if (!match) return known;
  const [, date, time = '00:00', seconds = ':00', fraction = '', offset, sign, hours = 0, minutes = 0] = match;
  const inFull = `${date}T${time}${seconds}.${fraction.padEnd(3, '0').slice(0, 3)}Z`;
  const wallMs = Date.parse(inFull);
  // Date.parse takes 30 February for a day in March.
  if (!(wallMs >= FIRST_MS) || new Date(wallMs).toISOString() !== inFull) return undefined;
  const offsetMs = (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
  return readings.set(ownCopy(text), { wallMs, offsetMs: offset === undefined ? undefined : offsetMs });
}
