import { createLimiter, memoryStore, tryConsumeAll } from 'headgate';
import { redisStore } from 'headgate/redis';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { sharedRedis } from '../support/shared-redis.js';

const redis = sharedRedis();
let names = 0;
let warnings;

beforeEach(() => {
  warnings = [];
  vi.spyOn(console, 'warn').mockImplementation((message) => warnings.push(message));
});
afterEach(() => vi.restoreAllMocks());

describe.each([
  ['memory', () => memoryStore()],
  ['Redis', () => redisStore({ client: redis.client, prefix: 'warnings', timeout: '30s' })],
])('on %s', (_, makeStore) => {
  /** Gives the function that makes limiters of one new name on one store. */
  function namesakes() {
    const shared = { name: `name${names++}`, store: makeStore() };
    return (options) => createLimiter({ ...shared, ...options });
  }

  const limits = { requests: '60/min', tokens: '10k/min' };
  const cost = { tokens: 900 };

  it.each([
    ['tryConsume', (limiter, key) => limiter.tryConsume(key, { cost })],
    ['acquire', (limiter, key) => limiter.acquire(key, { cost })],
    ['settle', async (limiter, key) => (await limiter.tryAcquire(key)).settle(cost)],
    ['tryConsumeAll', (limiter, key) => tryConsumeAll([1, 2].map(() => ({ limiter, key, cost })))],
  ])('%s warns once of stored limits that lack a name in the cost', async (_, call) => {
    const limiter = namesakes()({ limits });
    await limiter.setLimits('right', limits);
    await limiter.setLimits('free', 'unlimited');
    for (const key of ['plain', 'right', 'free']) await call(limiter, key);
    expect(warnings).toEqual([]);

    for (const key of ['secret-1', 'secret-2']) {
      await limiter.setLimits(key, { requests: '60/min', token: '10k/min' });
      await call(limiter, key);
    }
    expect(warnings).toEqual([expect.stringMatching(/Give setLimits a limit named .tokens./)]);
    expect(warnings[0]).not.toContain('secret');
  });

  it.each([
    ['counts in its limit', { limits: '20/min' }],
    ['may block its keys', { limits: '20/hour', blockFor: '1m' }],
  ])('warns once of a shadow limiter that shares a name with another and %s', async (_, options) => {
    const limiterOf = namesakes();
    const [shadow, enforcing] = [limiterOf({ ...options, shadow: true }), limiterOf({ limits: '10/min' })];
    await tryConsumeAll([shadow, enforcing].map((limiter) => ({ limiter, key: 'k' })));
    await shadow.peek('k');
    expect(warnings).toEqual([]);
    for (const limiter of [enforcing, shadow, enforcing, shadow]) await limiter.tryConsume('k');
    expect(warnings).toEqual([expect.stringContaining('Give it a name of its own')]);
  });

  it('does not warn of a shadow limiter that nothing enforcing feels', async () => {
    const limiterOf = namesakes();
    await limiterOf({ limits: '20/min', shadow: true }).tryConsume('k');
    await limiterOf({ limits: '10/min' }).tryConsume('k');
    await limiterOf({ limits: '20/hour', shadow: true }).tryConsume('k');
    expect(warnings).toEqual([]);
  });
});
