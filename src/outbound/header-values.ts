// The formats in which servers give counts and times. Each reader returns `undefined` for what is malformed.

const NUMBER = /^\d+(\.\d+)?$/;
const GO_DURATION = /^(?:([\d.]+)h)?(?:([\d.]+)m)?(?:([\d.]+)s)?(?:([\d.]+)ms)?$/;

/** Up to the first comma, but for one that follows a date's weekday. */
const FIRST_VALUE = /^(?:[a-z]{3,9},)?[^,]*/i;

// Date.parse would take '-1' for a date, and one with no zone for local time, so it sees only these shapes.
const ISO_8601 = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:Z|UTC|GMT|([+-]\d\d)(?::?(\d\d))?)$/i;
const GMT_DATE = /^[a-z]{3,9},? [\w -]{9,11} \d\d:\d\d:\d\d (GMT|UTC)([+-]\d{4}( \(.*\))?)?$/i;
const ASCTIME = /^[a-z]{3} [a-z]{3} [ \d]?\d \d\d:\d\d:\d\d \d{4}$/i;

/** No API means a wait of 31 years, so a number of seconds above this is an epoch time. */
const EPOCH_SECONDS_FROM = 1e9;

/** A header that both a server and its proxy set arrives as a list. Empty if there is none. */
export function firstValue(headers: Headers, name: string): string {
  return FIRST_VALUE.exec(headers.get(name) ?? '')?.[0].trim() ?? '';
}

export function readNumber(text: string): number | undefined {
  return NUMBER.test(text) ? Number(text) : undefined;
}

/** Vendors agree on no format: seconds from now, epoch seconds or milliseconds, a Go duration, or a date. */
export function readResetMs(text: string, nowMs: number): number | undefined {
  if (text === '') return undefined;
  const value = readNumber(text);
  if (value !== undefined) {
    if (value < EPOCH_SECONDS_FROM) return secondsToMs(value);
    return (value < EPOCH_SECONDS_FROM * 1000 ? secondsToMs(value) : Math.ceil(value)) - nowMs;
  }
  const duration = GO_DURATION.exec(text);
  if (duration) {
    const [hours, minutes, seconds, ms] = duration.slice(1).map((part = '0') => Number(part));
    const totalMs = secondsToMs(hours * 3600 + minutes * 60 + seconds + ms / 1000);
    return Number.isNaN(totalMs) ? undefined : totalMs;
  }
  const atMs = readDateMs(text);
  return atMs === undefined ? undefined : atMs - nowMs;
}

export function readDateMs(text: string): number | undefined {
  const atMs = Date.parse(withZone(text));
  return Number.isNaN(atMs) ? undefined : atMs;
}

/** The date as every runtime's `Date.parse` reads it alike, or else nothing. */
function withZone(text: string): string {
  const iso = ISO_8601.exec(text);
  if (iso) {
    const [, day, time, offsetHours = '+00', offsetMinutes = '00'] = iso;
    return `${day}T${time}${offsetHours}:${offsetMinutes}`;
  }
  if (ASCTIME.test(text)) return `${text} GMT`;
  return GMT_DATE.test(text) ? text : '';
}

// Rounds up, so as not to come back early; but not for float error, which makes 2.007 * 1000 more than 2007.
export function secondsToMs(seconds: number): number {
  return Math.ceil(Math.round(seconds * 1e6) / 1000);
}
