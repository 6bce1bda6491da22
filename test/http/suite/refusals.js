import { addressKey, createLimiter } from 'headgate';
import { redisStore } from 'headgate/redis';
import { createClient } from 'redis';
import { expect, test, vi } from 'vitest';
import { rateLimitFields, times } from '../support/client.js';
import { stoppedTime } from '../support/kit.js';

export function refusals({ start, refuse }) {
  test.each([
    [900, 1],
    [1000, 1],
    [1900, 2],
  ])('turns a wait of %i ms into Retry-After: %i, which is long enough', async (waitMs, seconds) => {
    const { clock, store } = stoppedTime();
    const app = await start({ limits: '1/10s', store });
    await app.get();
    clock.advance(10_000 - waitMs);
    const { status, headers, body } = await app.get();
    expect(status).toBe(429);
    expect(headers).toMatchObject({ 'retry-after': `${seconds}`, 'ratelimit-reset': `${seconds}` });
    expect(headers['content-type']).toMatch(/^application\/json/);
    expect(JSON.parse(body)).toEqual({ error: 'too_many_requests', retryAfter: seconds });
    expect(app.permits).toHaveLength(1);

    clock.advance(seconds * 1000);
    expect((await app.get()).status).toBe(200);
  });

  test('names no wait for a cost that can never fit', async () => {
    const app = await start({ limits: '5/min', cost: 6 });
    const response = await app.get();
    expect([response.status, JSON.parse(response.body).retryAfter]).toEqual([429, null]);
    expect(rateLimitFields(response)).toEqual({
      'ratelimit-policy': '5;w=60',
      'ratelimit-limit': '5',
      'ratelimit-remaining': '5',
      'ratelimit-reset': '0',
    });
  });

  test('names no wait and no reset for an endless block', async () => {
    const limiter = createLimiter({ limits: '5/min' });
    await limiter.block(addressKey('127.0.0.1'), Infinity);
    const app = await start([{ limits: '5/min' }, { limiter, headers: ['draft-6', 'draft-7', 'legacy'] }]);
    const response = await app.get();
    expect([response.status, JSON.parse(response.body).retryAfter]).toEqual([429, null]);
    expect(rateLimitFields(response)).toEqual({
      'ratelimit-policy': '5;w=60',
      'ratelimit-limit': '5',
      'ratelimit-remaining': '0',
      ratelimit: 'limit=5, remaining=0',
      'x-ratelimit-limit': '5',
      'x-ratelimit-remaining': '0',
    });
  });

  test('names only the wait for a blocked key with no limits', async () => {
    const limiter = createLimiter({ limits: 'unlimited', store: stoppedTime().store });
    await limiter.block(addressKey('127.0.0.1'), '1m');
    const response = await (await start({ limiter })).get();
    expect([response.status, rateLimitFields(response)]).toEqual([429, { 'retry-after': '60' }]);
  });

  test.each([
    ['deny', 503, { 'retry-after': '1' }],
    ['throw', 500, {}],
  ])("with the store down, answers onStoreError: '%s' with %i", async (onStoreError, status, fields) => {
    vi.spyOn(console, 'warn').mockImplementation(() => {});
    const neverConnected = createClient();
    const store = redisStore({ client: neverConnected, timeout: 20 });
    const app = await start({ name: 'api', limits: '5/min', store, onStoreError });
    const response = await app.get();
    expect([response.status, rateLimitFields(response), app.permits]).toEqual([status, fields, []]);
  });

  test('lets onLimited write the refusal', async () => {
    const onLimited = async (decision, ...args) => refuse(`Wait ${decision.retryAfterMs} ms`, ...args);
    const app = await start({ limits: '1/min', store: stoppedTime().store, onLimited });
    await app.get();
    expect(await app.get()).toMatchObject({
      status: 429,
      body: 'Wait 60000 ms',
      headers: { 'retry-after': '60', 'ratelimit-remaining': '0' },
    });
    expect([app.permits.length, app.errors]).toEqual([1, []]);
  });

  test('gives an error in onLimited to the app', async () => {
    const error = new Error('No template.');
    const app = await start({ limits: '1/hour', onLimited: () => Promise.reject(error) });
    const [first, second] = await app.statuses(times(2));
    // Fastify keeps a status of 400 or more that was set before the error.
    expect([first, second]).toEqual([200, expect.toBeOneOf([429, 500])]);
    expect([app.permits.length, app.errors]).toEqual([1, [error]]);
  });
}
