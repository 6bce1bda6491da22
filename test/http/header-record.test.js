import { createLimiter, manualClock, memoryStore } from 'headgate';
import { redisStore } from 'headgate/redis';
import { rateLimitHeaders, rateLimitOf, withRateLimit } from 'headgate/web';
import { afterEach, expect, test, vi } from 'vitest';

const limiterWith = (limits) => createLimiter({ limits, store: memoryStore({ clock: manualClock(0) }) });

afterEach(() => vi.restoreAllMocks());

test('gives a plain record, with Retry-After only on a refusal', async () => {
  const limiter = limiterWith('1/min');
  const quota = {
    'RateLimit-Policy': '1;w=60',
    'RateLimit-Limit': '1',
    'RateLimit-Remaining': '0',
    'RateLimit-Reset': '60',
  };
  expect(rateLimitHeaders(await limiter.tryConsume('k'))).toStrictEqual(quota);
  const refusal = await limiter.tryConsume('k');
  expect(rateLimitHeaders(refusal)).toStrictEqual({ ...quota, 'Retry-After': '60' });
  expect(rateLimitHeaders(refusal, false)).toStrictEqual({ 'Retry-After': '60' });
});

test.each([['draft-6'], ['draft-7'], ['draft-8'], ['legacy'], [['draft-8', 'legacy']]])(
  'agrees with the adapter in the style %j',
  async (headers) => {
    vi.spyOn(Date, 'now').mockReturnValue(1_800_000_000_000);
    const limiter = limiterWith({ burst: '1/s', é: '500/hour' });
    const handle = withRateLimit(() => new Response(), { limiter, headers, key: () => 'k' });
    for (const status of [200, 429]) {
      const request = new Request('http://localhost/');
      const response = await handle(request);
      expect(response.status).toBe(status);
      const sent = [...response.headers].filter(([name]) => name !== 'content-type');
      expect([...new Headers(rateLimitHeaders(rateLimitOf(request), headers))]).toEqual(sent);
    }
  },
);

test('leaves out what has no number', async () => {
  expect(rateLimitHeaders(await limiterWith('unlimited').tryConsume('k'))).toEqual({});
  const limiter = limiterWith('1/min');
  await limiter.block('k', Infinity);
  expect(rateLimitHeaders(await limiter.tryConsume('k'), 'draft-7')).toEqual({
    'RateLimit-Policy': '1;w=60',
    RateLimit: 'limit=1, remaining=0',
  });
});

test('claims no quota when the store could not be asked', async () => {
  const fail = () => Promise.reject(new Error('down'));
  const store = redisStore({ client: { createScript() {}, evalsha: fail, eval: fail } });
  const limiter = createLimiter({ name: 'api', limits: '1/min', store, onStoreError: 'deny' });
  limiter.on('degraded', () => {});
  expect(rateLimitHeaders(await limiter.tryConsume('k'))).toEqual({ 'Retry-After': '1' });
});

test('says what to pass', async () => {
  const pending = limiterWith('1/min').tryConsume('k');
  const decision = await pending;
  for (const [args, message] of [
    [[pending], /is an await missing/],
    [[undefined], /takes a decision/],
    [[{ ...decision }], /lacks its limits/],
    [[decision, 'draft-9'], /style must be one of 'draft-6'/],
    [[decision, ['draft-8', 'draft-6']], /Keep one/],
  ]) {
    const error = expect.objectContaining({ code: 'INVALID_ARGUMENT', message: expect.stringMatching(message) });
    expect(() => rateLimitHeaders(...args)).toThrow(error);
  }
});
