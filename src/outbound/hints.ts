import { firstValue, readDateMs, readNumber, readResetMs, secondsToMs } from './header-values.ts';

/** What a response says about when to call again. */
export interface Hint {
  /** Whether the server turned this request away for now, so that it may be sent again. */
  readonly isRetryable: boolean;
  /** `undefined` if it wants a pause but does not say how long. */
  readonly pauseMs: number | undefined;
}

/** One of a server's quotas. It may leave out either figure. */
interface Quota {
  readonly remaining: number | undefined;
  readonly resetMs: number | undefined;
}

const IDEMPOTENT_METHODS = ['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE'];

/**
 * The word that tells one quota's headers apart, in `RateLimit-Remaining`, `X-RateLimit-Reset-Tokens`,
 * `X-User-Limit-24hour-Remaining` and so on.
 */
const FIGURE = /(?<=-)(?:remaining|reset-after|reset)(?=-|$)/;
const ANY_LIMIT = /(limit|quota)-/;
const RATE_LIMIT = /rate-?limit-/;

/** The `Date` header is rounded down to a second and takes time to arrive. */
const DATE_LAG_MS = 2000;

/** Reads the status and the headers. Malformed headers are ignored. */
export function readHint({ status, headers }: Response, method: string): Hint {
  const isUnavailable = status === 503 && headers.has('retry-after');
  const isRetryable = status === 429 || (isUnavailable && IDEMPOTENT_METHODS.includes(method));
  const nowMs = serverNowMs(headers);
  const retryAfterMs = readRetryAfterMs(headers, nowMs);
  const quotas = readQuotas(headers, nowMs);
  const spent = quotas.filter(({ remaining }) => remaining === 0);

  if (status === 429 || isUnavailable) {
    // With no quota known to be spent, the cause may be one whose count is not given.
    const uncounted = quotas.filter(({ remaining }) => remaining === undefined);
    return { isRetryable, pauseMs: retryAfterMs ?? latestResetMs(spent) ?? latestResetMs(uncounted) };
  }
  // GitHub refuses with 403. On other statuses Retry-After alone is about something else, such as a job to poll.
  if (spent.length === 0) return { isRetryable, pauseMs: status === 403 ? (retryAfterMs ?? 0) : 0 };
  const isEveryResetGiven = spent.every(({ resetMs }) => resetMs !== undefined);
  return { isRetryable, pauseMs: retryAfterMs ?? latestResetMs(spent) ?? (isEveryResetGiven ? 0 : undefined) };
}

/** `undefined` if no reset lies ahead. */
function latestResetMs(quotas: readonly Quota[]): number | undefined {
  return quotas.reduce((latestMs, { resetMs = 0 }) => Math.max(latestMs, resetMs), 0) || undefined;
}

/** The time to measure the response's dates from: ours, unless the server's clock plainly differs. */
function serverNowMs(headers: Headers): number {
  const nowMs = Date.now();
  const sentMs = readDateMs(firstValue(headers, 'date')) ?? nowMs;
  return nowMs >= sentMs && nowMs <= sentMs + DATE_LAG_MS ? nowMs : sentMs;
}

/** A wait of 0 counts as none: it is a short one rounded down, and obeying it would use up the retries at once. */
function readRetryAfterMs(headers: Headers, nowMs: number): number | undefined {
  const exactMs = readNumber(firstValue(headers, 'retry-after-ms'));
  if (exactMs) return Math.ceil(exactMs);
  const text = firstValue(headers, 'retry-after');
  const seconds = readNumber(text);
  const waitMs = seconds === undefined ? (readDateMs(text) ?? nowMs) - nowMs : secondsToMs(seconds);
  return waitMs > 0 ? waitMs : undefined;
}

function readQuotas(headers: Headers, nowMs: number): Quota[] {
  // A cached response tells of a quota as it once was.
  if (Number(firstValue(headers, 'age')) > 0) return [];
  const quotas = readSpentIetfQuotas(headers.get('ratelimit') ?? '');
  headers.forEach((_, name) => {
    if (!ANY_LIMIT.test(name) || !FIGURE.test(name)) return;
    const figure = (word: string) => firstValue(headers, name.replace(FIGURE, word));
    const resetMs = readResetMs(figure('reset-after'), nowMs) ?? readResetMs(figure('reset'), nowMs);
    // Any other limit is a rate only if it resets.
    if (resetMs === undefined && !RATE_LIMIT.test(name)) return;
    quotas.push({ remaining: readNumber(figure('remaining')), resetMs });
  });
  return quotas;
}

/** The `RateLimit` field of draft-ietf-httpapi-ratelimit-headers. */
function readSpentIetfQuotas(field: string): Quota[] {
  // A policy's quoted name may hold anything, commas and 'r=0' included.
  const bare = field.replace(/"(?:[^"\\]|\\.)*"/g, '""');
  // Draft 7 is one quota, `remaining=0, reset=5`. Drafts 8 to 11 list `"name";r=0;t=5`, and 12 `"name";a=0;w=5`.
  const quotas = /(^|,)\s*remaining=/.test(bare) ? [`,${bare}`] : bare.split(',');
  return quotas
    .filter((quota) => /[;,]\s*(remaining|r|a)=0\s*([;,]|$)/.test(quota))
    .map((quota) => {
      const seconds = /[;,]\s*(?:reset|t|w)=(\d+)\s*(?:[;,]|$)/.exec(quota)?.[1];
      return { remaining: 0, resetMs: seconds === undefined ? undefined : secondsToMs(Number(seconds)) };
    });
}
