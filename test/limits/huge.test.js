import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { createLimiter } from 'headgate';
import { expect, test } from 'vitest';
import { keyText } from '../../src/limits/key.ts';
import { messageOf } from './support.js';

// V8 keeps repeated text as a small tree until something reads it. So under this heap a look at the text, even at its
// first character, ends the process; and printing this bigint in each place would take minutes.
const SMALL_HEAP = '--max-old-space-size=32';
const PRELUDE = `
  import { addressKey, createLimiter, gcra, slidingWindow, tokenBucket } from 'headgate';
  import { throttledFetch } from 'headgate/outbound';
  import { redisStore } from 'headgate/redis';
  import { rateLimitHeaders, withRateLimit } from 'headgate/web';
  const limiter = createLimiter({ limits: '1/s' });
  const client = { createScript() {}, evalsha() {} };
  const wrap = (options) => withRateLimit(() => {}, { limiter, ...options });
  const text = '1/s;'.repeat(1e8);
  const bigint = 1n << 60_000_000n;
  const list = Object.assign([], { length: 1e9 });
  const record = Object.fromEntries(Array.from({ length: 50_000 }, (_, index) => ['n' + index, '1/s']));
  const tagged = { [Symbol.toStringTag]: text };
`;

const PLACES = [
  'createLimiter({ limits: huge })',
  'createLimiter({ limits: [huge] })',
  'createLimiter({ limits: { requests: huge } })',
  'createLimiter({ limits: { algorithm: huge } })',
  'createLimiter({ tiers: { free: huge } })',
  'createLimiter({ limits: "1/s", blockFor: huge })',
  'createLimiter({ limits: "1/s", shadow: huge })',
  'createLimiter({ limits: "1/s", onStoreError: huge })',
  'createLimiter({ limits: "1/s", name: huge })',
  'createLimiter(huge)',
  'gcra({ limit: huge, per: 1 })',
  'gcra({ limit: 1, per: huge })',
  'tokenBucket({ capacity: 1, refill: huge, per: 1 })',
  'slidingWindow(huge)',
  'addressKey(huge)',
  'addressKey("::1", { ipv6Subnet: huge })',
  'limiter.tryConsume(huge)',
  'limiter.tryConsume(["user", huge])',
  'limiter.tryConsume("user", { limits: huge })',
  'limiter.tryConsume("user", { tier: huge })',
  'limiter.tryConsume("user", { label: huge })',
  'limiter.acquire("user", { maxWait: huge })',
  'limiter.setLimits("user", huge)',
  'limiter.block("user", huge)',
  'throttledFetch(limiter, { key: huge })',
  'throttledFetch(limiter, { retries: huge })',
  'redisStore({ client, prefix: huge })',
  'redisStore({ client, keySecret: huge })',
  'wrap({ trustProxy: huge })',
  'wrap({ trustProxy: [huge] })',
  'wrap({ headers: huge })',
  'wrap({ headers: [huge] })',
  'rateLimitHeaders(huge)',
  'rateLimitHeaders(limiter.tryConsumeSync("user"), huge)',
];

/** What each place makes of the value, in a process with a small heap. */
async function outcomesOf(value, places) {
  const source = `${PRELUDE}
    const huge = ${value};
    for (const place of [${places.map((place) => `async () => ${place}`)}]) {
      console.log(await place().then(() => 'taken', ({ code, message }) => (message.length < 400 ? code : 'long')));
    }`;
  const args = [SMALL_HEAP, '--input-type=module', '--eval', source];
  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 30_000 });
  const outcomes = stdout.trim().split('\n');
  return Object.fromEntries(places.map((place, index) => [place, outcomes[index]]));
}

const refusals = (places) => Object.fromEntries(places.map((place) => [place, expect.stringMatching(/^INVALID_/)]));

test.each(['text', 'bigint', '-bigint', 'list', 'record', 'tagged'])(
  'a huge %s is refused everywhere with a short message, under a small heap',
  async (value) => expect(await outcomesOf(value, PLACES)).toEqual(refusals(PLACES)),
);

test('so are many inputs that are each within bounds', async () => {
  const places = [
    'createLimiter({ limits: Array(100).fill("1/s;".repeat(4000)) })',
    'createLimiter({ limits: { algorithm: "gcra", ...record } })',
    'limiter.tryConsume(Array(100_000).fill("k".repeat(16_000)))',
    'limiter.tryConsume(Array(100_000).fill(10n ** 16_000n))',
    'wrap({ trustProxy: ",".repeat(4_000_000) })',
  ];
  expect(await outcomesOf('undefined', places)).toEqual(refusals(places));
});

test('a long list of proxies is still read, as a list or as text', async () => {
  const ranges = 'Array.from({ length: 20_000 }, (_, index) => "2001:db8:" + index.toString(16) + "::/48")';
  const places = ['wrap({ trustProxy: huge })', 'wrap({ trustProxy: huge.join(", ") })'];
  expect(Object.values(await outcomesOf(ranges, places))).toEqual(['taken', 'taken']);
});

test('the longest bigint keys are still keys', () => {
  expect(keyText(10n ** 16_384n - 1n)).toBe('9'.repeat(16_384));
  expect(keyText(1n - 10n ** 16_383n)).toBe(`-${'9'.repeat(16_383)}`);
  for (const key of [10n ** 16_384n, -(10n ** 16_383n)]) {
    expect(messageOf(() => keyText(key), 'INVALID_ARGUMENT')).toContain('at most 16,384 characters');
  }
});

test('a hundred rates of the greatest length are still read, and one more is refused', async () => {
  const rates = (count) => Array.from({ length: count }, (_, index) => `1${' '.repeat(93)}/${index + 101}ms`);
  const limiter = createLimiter({ limits: rates(100).join(';\n      ') });
  expect((await limiter.peek('user')).limits).toHaveLength(100);
  expect(messageOf(() => createLimiter({ limits: rates(101).join(';') }), 'INVALID_CONFIG')).toContain('at most 100');
});
