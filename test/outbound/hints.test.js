import fc from 'fast-check';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { readHint } from '../../src/outbound/hints.ts';
import { seeded } from '../model/random.js';

const NOW = Date.UTC(2027, 0, 4, 12, 0, 0, 250);
const NOW_SECONDS = Math.floor(NOW / 1000);
const DEFAULT = undefined;
const hintOf = (status, headers, method = 'GET') => readHint(new Response(null, { status, headers }), method);
const spent = (reset) => ({ 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': String(reset) });

beforeAll(() => {
  vi.useFakeTimers({ now: NOW, toFake: ['Date'] });
  // Away from GMT, so that a date read as local time shows.
  vi.stubEnv('TZ', 'Asia/Tokyo');
});
afterAll(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

test.each([
  ['120', 120_000],
  ['0', DEFAULT],
  ['0.0', DEFAULT],
  ['30,120', 30_000],
  ['30 , 120', 30_000],
  ['Mon, 04 Jan 2027 12:00:30 GMT, Mon, 04 Jan 2027 12:00:40 GMT', 29_750],
  ['Mon, 04 Jan 2027 12:00:30 UTC', 29_750],
  ['2.007', 2007],
  ['Mon, 04 Jan 2027 12:00:30 GMT', 29_750],
  ['Monday, 04-Jan-27 12:00:30 GMT', 29_750],
  ['Mon Jan  4 12:00:30 2027', 29_750],
  ['Mon, 04 Jan 2027 11:00:00 GMT', DEFAULT],
  ['Mon, 99 Jan 2027 12:00:30 GMT', DEFAULT],
  ['soon', DEFAULT],
  ['soon 2099', DEFAULT],
  ['-1', DEFAULT],
  ['1e3', DEFAULT],
  ['', DEFAULT],
])('Retry-After %j is a pause of %s', (value, pauseMs) => {
  for (const status of [429, 503])
    expect(hintOf(status, { 'retry-after': value })).toEqual({ isRetryable: true, pauseMs });
});

test.each([
  ['draft 6', { 'ratelimit-remaining': '0', 'ratelimit-reset': '5' }, 5000],
  ['draft 7', { ratelimit: 'limit=100, remaining=0, reset=5' }, 5000],
  ['draft 8', { ratelimit: '"min";r=0;t=5, "hour";r=0;t=50, "day";r=9;t=500' }, 50_000],
  ['draft 8 with no reset', { ratelimit: '"day";r=0' }, DEFAULT],
  ['draft 12', { ratelimit: 'day;a=0;w=30;c=2' }, 30_000],
  ['GitHub', spent(NOW_SECONDS + 60), 59_750],
  ['epoch milliseconds', spent(NOW + 1234), 1234],
  ['lemlist', spent('Mon Jan 04 2027 13:00:02 GMT+0100 (Central European Standard Time)'), 1750],
  ['Discord', { ...spent(NOW_SECONDS + 60), 'x-ratelimit-reset-after': '1.337' }, 1337],
  ['OpenAI', { 'x-ratelimit-remaining-tokens': '0', 'x-ratelimit-reset-tokens': '1h6m0.5s' }, 3_960_500],
  ['OpenAI', { 'x-ratelimit-remaining-requests': '0', 'x-ratelimit-reset-requests': '12.5ms' }, 13],
  [
    'Anthropic',
    {
      'anthropic-ratelimit-requests-remaining': '7',
      'anthropic-ratelimit-requests-reset': '2027-01-04T12:01:00Z',
      'anthropic-ratelimit-input-tokens-remaining': '0',
      'anthropic-ratelimit-input-tokens-reset': '2027-01-04T12:00:10Z',
    },
    9750,
  ],
  ['a time with no seconds', spent('2027-01-04T12:01Z'), 59_750],
  ['a time with a space and a bare offset', spent('2027-01-04 13:01:00+0100'), 59_750],
  ['a time whose offset is in hours', spent('2027-01-04 07:01:00.5-05'), 60_250],
  ['a time in UTC by name', spent('2027-01-04 12:01:00 UTC'), 59_750],
  ['a time with no zone', spent('2027-01-04T23:01:00'), DEFAULT],
  ['headers that a proxy repeats', { 'x-ratelimit-remaining': '0, 0', 'x-ratelimit-reset': '5, 5' }, 5000],
  ...['x-user-limit-24hour', 'x-app-limit-24hour', 'x-quota'].map((quota) => [
    quota,
    {
      'x-rate-limit-remaining': '70',
      'x-rate-limit-reset': String(NOW_SECONDS + 900),
      [`${quota}-remaining`]: '0',
      [`${quota}-reset`]: String(NOW_SECONDS + 600),
    },
    599_750,
  ]),
  ['a Retry-After of 0 beside a reset', { ...spent(50), 'retry-after': '0' }, 50_000],
  ['a malformed reset', spent('1..2s'), DEFAULT],
  ['Retry-After beside a reset', { ...spent(50), 'retry-after': '7' }, 7000],
  ['a malformed Retry-After beside a reset', { ...spent(50), 'retry-after': 'soon' }, 50_000],
])('nothing left, as told by %s, pauses whatever the status', (_, headers, pauseMs) => {
  for (const status of [200, 403, 429])
    expect(hintOf(status, headers)).toEqual({ isRetryable: status === 429, pauseMs });
});

test.each([
  ['no headers', 200, {}],
  ['some left', 200, { 'x-ratelimit-remaining': '10', 'x-ratelimit-reset': '5', ratelimit: '"a";r=10;t=5' }],
  ["Azure's -1", 200, { 'x-ratelimit-remaining-tokens': '-1', 'x-ratelimit-reset-tokens': '5s' }],
  ['an empty count', 200, { 'x-ratelimit-remaining': '', 'x-ratelimit-reset': '5' }],
  ['a name that looks like a count', 200, { ratelimit: '"a\\";r=0;t=9, b";r=5;t=9' }],
  ['a reset that has passed', 200, spent(NOW_SECONDS - 5)],
  ['a cached response', 200, { ...spent(60), age: '30' }],
  ['a cached response, as two caches tell it', 200, { ...spent(60), age: '30, 2' }],
  ['a count in thousands', 200, { 'x-ratelimit-remaining': '1,000', 'x-ratelimit-reset': '5' }],
  ['a reset with no count', 200, { 'x-ratelimit-reset-tokens': '55s' }],
  ['some other limit, which never resets', 200, { 'x-credit-limit-remaining': '0' }],
  ['a job to poll', 202, { 'retry-after': '60' }],
  ['a plain 403', 403, {}],
  ['a plain 503', 503, {}],
])('%s: no pause and no retry', (_, status, headers) => {
  expect(hintOf(status, headers)).toEqual({ isRetryable: false, pauseMs: 0 });
});

test('a 429 always pauses, by the most exact hint that it has', () => {
  expect(hintOf(429, {}).pauseMs).toBe(DEFAULT);
  expect(hintOf(429, spent(NOW_SECONDS - 5)).pauseMs).toBe(DEFAULT);
  expect(hintOf(429, { 'retry-after': '1', 'retry-after-ms': '250' }).pauseMs).toBe(250);
});

test.each([
  [{ 'retry-after-ms': '0' }, DEFAULT],
  [{ 'retry-after-ms': '0', 'retry-after': '2' }, 2000],
  [{ 'retry-after-ms': '250, 250' }, 250],
  [{ 'x-ratelimit-reset-tokens': '55s' }, 55_000],
  [{ 'x-ratelimit-reset-tokens': '55s', 'x-ratelimit-reset-requests': '1s' }, 55_000],
  [{ 'x-ratelimit-reset-tokens': '55s', 'x-ratelimit-remaining-tokens': '-1' }, 55_000],
  [{ 'ratelimit-reset': '9' }, 9000],
  [{ 'x-ratelimit-reset-after': '1.5', 'x-ratelimit-reset': String(NOW_SECONDS + 60) }, 1500],
  [{ ...spent(5), 'x-ratelimit-reset-tokens': '55s' }, 5000],
  // The refusal is not this quota's doing.
  [{ 'x-ratelimit-remaining': '4000', 'x-ratelimit-reset': '3000' }, DEFAULT],
  [{ 'x-password-reset': '3000' }, DEFAULT],
])('a 429 with %j is a pause of %s', (headers, pauseMs) => {
  expect(hintOf(429, headers).pauseMs).toBe(pauseMs);
});

test("GitHub's 403 with Retry-After pauses, but is not sent again", () => {
  expect(hintOf(403, { 'retry-after': '60' })).toEqual({ isRetryable: false, pauseMs: 60_000 });
});

test('only a 429 is sent again whatever the method', () => {
  const retried = (status) =>
    ['GET', 'PUT', 'DELETE', 'POST', 'PATCH'].filter(
      (method) => hintOf(status, { 'retry-after': '1' }, method).isRetryable,
    );
  expect(retried(429)).toHaveLength(5);
  expect(retried(503)).toEqual(['GET', 'PUT', 'DELETE']);
});

test("dates are measured on the server's clock when it differs from ours", () => {
  const pauseMs = (date, until) =>
    hintOf(429, { date: `Mon, 04 Jan 2027 ${date} GMT`, 'retry-after': `Mon, 04 Jan 2027 ${until} GMT` }).pauseMs;
  expect(pauseMs('11:00:00', '11:00:30')).toBe(30_000);
  expect(pauseMs('13:00:00', '13:00:30')).toBe(30_000);
  expect(pauseMs('12:00:00', '12:00:30')).toBe(29_750);
});

test('any headers give the default pause or a whole number of milliseconds', () => {
  const name = fc.constantFrom('retry-after', 'retry-after-ms', 'ratelimit', 'x-ratelimit-reset', 'date', 'age');
  const unit = fc.constantFrom(...'019.-, "hms', ';r=0', ';t=', '1799064000', 'Mon, 04 Jan 2027 12:00:30 GMT');
  const headers = fc.dictionary(name, fc.string({ unit, maxLength: 4 }));
  fc.assert(
    fc.property(fc.constantFrom(200, 403, 429, 503), headers, (status, fields) => {
      const { pauseMs } = hintOf(status, { ...fields, 'x-ratelimit-remaining': '0' });
      return pauseMs === DEFAULT || (Number.isInteger(pauseMs) && pauseMs >= 0);
    }),
    seeded(2000),
  );
});
