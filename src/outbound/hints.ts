/** What a response says about when to call again. */
export interface Hint {
  /** Whether the server turned this request away for now, so that it may be sent again. */
  readonly isRetryable: boolean;
  /** `undefined` if it wants a pause but does not say how long. */
  readonly pauseMs: number | undefined;
}

const IDEMPOTENT_METHODS = ['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE'];

const NUMBER = /^\d+(\.\d+)?$/;
const ZERO = /^0+(\.0+)?$/;

/** Covers `RateLimit-Remaining`, `X-RateLimit-Remaining-Tokens`, `Anthropic-RateLimit-Requests-Remaining` and so on. */
const REMAINING_HEADER = /rate-?limit-(.+-)?remaining(-|$)/;

const GO_DURATION = /^(?:([\d.]+)h)?(?:([\d.]+)m)?(?:([\d.]+)s)?(?:([\d.]+)ms)?$/;

// Date.parse would take '-1' for a date, and one with no zone for local time, so it sees only these shapes.
const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i;
const GMT_DATE = /^[a-z]{3,9},? [\w -]{9,11} \d\d:\d\d:\d\d GMT([+-]\d{4}( \(.*\))?)?$/i;
const ASCTIME = /^[a-z]{3} [a-z]{3} [ \d]?\d \d\d:\d\d:\d\d \d{4}$/i;

/** No API means a wait of 31 years, so a number of seconds above this is an epoch time. */
const EPOCH_SECONDS_FROM = 1e9;

/** The `Date` header is rounded down to a second and takes time to arrive. */
const DATE_LAG_MS = 2000;

/** Reads the status and the headers. Malformed headers are ignored. */
export function readHint({ status, headers }: Response, method: string): Hint {
  const isUnavailable = status === 503 && headers.has('retry-after');
  const isRetryable = status === 429 || (isUnavailable && IDEMPOTENT_METHODS.includes(method));
  const now = serverNow(headers);
  const retryAfterMs = readRetryAfter(headers, now);
  const resets = readResets(headers, now);
  const longestMs = Math.max(0, ...resets.map((ms) => ms ?? 0));

  if (status === 429 || isUnavailable) return { isRetryable, pauseMs: retryAfterMs ?? (longestMs || undefined) };
  // GitHub refuses with 403. On other statuses Retry-After alone is about something else, such as a job to poll.
  if (resets.length === 0) return { isRetryable, pauseMs: status === 403 ? (retryAfterMs ?? 0) : 0 };
  return { isRetryable, pauseMs: retryAfterMs ?? (longestMs || (resets.includes(undefined) ? undefined : 0)) };
}

/** The time to measure the response's dates from: ours, unless the server's clock plainly differs. */
function serverNow(headers: Headers): number {
  const now = Date.now();
  const sentAt = readDate(headers.get('date') ?? '') ?? now;
  return now >= sentAt && now <= sentAt + DATE_LAG_MS ? now : sentAt;
}

function readRetryAfter(headers: Headers, now: number): number | undefined {
  const exact = headers.get('retry-after-ms') ?? '';
  if (NUMBER.test(exact)) return Math.ceil(Number(exact));
  const text = headers.get('retry-after') ?? '';
  if (NUMBER.test(text)) return secondsToMs(Number(text));
  const at = readDate(text);
  return at !== undefined && at > now ? at - now : undefined;
}

/** For each quota with nothing left, the time until it resets, where that is given. */
function readResets(headers: Headers, now: number): (number | undefined)[] {
  // A cached response tells of a quota as it once was.
  if (Number(headers.get('age')) > 0) return [];
  const resets = readIetfResets(headers.get('ratelimit') ?? '');
  headers.forEach((value, name) => {
    if (!ZERO.test(value) || !REMAINING_HEADER.test(name)) return;
    const reset = (suffix: string) => readReset(headers.get(name.replace('remaining', suffix)), now);
    resets.push(reset('reset-after') ?? reset('reset'));
  });
  return resets;
}

/** The `RateLimit` field of draft-ietf-httpapi-ratelimit-headers. */
function readIetfResets(field: string): (number | undefined)[] {
  // A policy's quoted name may hold anything, commas and 'r=0' included.
  const bare = field.replace(/"(?:[^"\\]|\\.)*"/g, '""');
  // Draft 7 is one quota, `remaining=0, reset=5`. Drafts 8 to 11 list `"name";r=0;t=5`, and 12 `"name";a=0;w=5`.
  const quotas = /(^|,)\s*remaining=/.test(bare) ? [`,${bare}`] : bare.split(',');
  return quotas
    .filter((quota) => /[;,]\s*(remaining|r|a)=0\s*([;,]|$)/.test(quota))
    .map((quota) => {
      const seconds = /[;,]\s*(?:reset|t|w)=(\d+)\s*(?:[;,]|$)/.exec(quota)?.[1];
      return seconds === undefined ? undefined : secondsToMs(Number(seconds));
    });
}

/** Vendors agree on no format: seconds from now, epoch seconds or milliseconds, a Go duration, or a date. */
function readReset(text: string | null, now: number): number | undefined {
  if (!text) return undefined;
  if (NUMBER.test(text)) {
    const value = Number(text);
    if (value < EPOCH_SECONDS_FROM) return secondsToMs(value);
    return (value < EPOCH_SECONDS_FROM * 1000 ? secondsToMs(value) : Math.ceil(value)) - now;
  }
  const duration = GO_DURATION.exec(text);
  if (duration) {
    const [hours, minutes, seconds, ms] = duration.slice(1).map((part = '0') => Number(part));
    const totalMs = secondsToMs(hours * 3600 + minutes * 60 + seconds + ms / 1000);
    return Number.isNaN(totalMs) ? undefined : totalMs;
  }
  const at = readDate(text);
  return at === undefined ? undefined : at - now;
}

function readDate(text: string): number | undefined {
  const zoned = ASCTIME.test(text) ? `${text} GMT` : RFC_3339.test(text) || GMT_DATE.test(text) ? text : '';
  const at = Date.parse(zoned);
  return Number.isNaN(at) ? undefined : at;
}

// Rounds up, so as not to come back early; but not for float error, which makes 2.007 * 1000 more than 2007.
function secondsToMs(seconds: number): number {
  return Math.ceil(Math.round(seconds * 1e6) / 1000);
}
