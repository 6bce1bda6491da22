import { createLimiter, manualClock, memoryStore } from 'headgate';
import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';
import { describe, expect, it } from 'vitest';
import { expectError, rejectionOf, thrownBy } from './support.js';

const limits = '5/s';
const bucket = { algorithm: 'tokenBucket', capacity: 5, per: 1000 };

describe('createLimiter', () => {
  it.each([
    [undefined, /limits/],
    [{}, /limits/],
    ['5/s', /limits/],
    [{ limits: { algorithm: 'gcra', limit: -10, per: 1000 } }, /limit.*-10/],
    [{ limits: { algorithm: 'gcra', limit: 10, per: 0 } }, /per/],
    [{ limits: { algorithm: 'gcra', limit: '100', per: 1000 } }, /limit.*100/],
    [{ limits: { ...bucket, refill: 5 / 60 } }, /refill.*per/],
    [{ limits: ['5/s', '9/1000ms'] }, /name/],
    [{ limits, windowMs: 60_000 }, /windowMs.*(limits|per)/],
    [{ max: 100 }, /max.*limit/],
    [{ points: 100 }, /points.*limit/],
    [{ limits, duration: 60 }, /duration.*(limits|per)/],
    [{ limits, keyGenerator: () => 'k' }, /keyGenerator.*key/],
    [{ limits, blockfor: '1s' }, /blockFor/],
    [{ limits, blockFor: -1 }, /blockFor/],
    [{ limits, blockFor: 'soon' }, /blockFor/],
    [{ limits, shadow: 'false' }, /shadow/],
    [{ limits, onStoreError: 'open' }, /onStoreError.*allow/],
    [{ limits, onUnknownTier: 'ignore' }, /onUnknownTier.*default/],
    [{ tiers: { free: limits }, onUnknownTier: 'default' }, /limits/],
    [{ tiers: {} }, /tiers|limits/],
    [{ tiers: [limits] }, /tiers/],
    [{ tiers: { free: '5/month' } }, /month/],
    [{ tiers: { free: undefined } }, /free/],
    [{ limits, name: '' }, /name/],
    [{ limits, name: 7 }, /name/],
    [{ limits, store: {} }, /store.*memoryStore/],
    [{ limits, store: memoryStore }, /store/],
  ])('refuses %j', (options, mentions) => {
    expectError(
      thrownBy(() => createLimiter(options)),
      'INVALID_CONFIG',
      mentions,
    );
  });

  it('takes an option that is undefined as left out', () => {
    const names = ['tiers', 'onUnknownTier', 'store', 'name', 'blockFor', 'onStoreError', 'shadow'];
    const limiter = createLimiter({ limits, ...Object.fromEntries(names.map((name) => [name, undefined])) });
    expect([limiter.name, limiter.shadow, limiter.tryConsumeSync('k').remaining]).toEqual(['default', false, 4]);
  });

  it('never lets unnamed limiters share usage, with each other or with one named "default"', () => {
    const store = memoryStore();
    const limiters = [undefined, undefined, 'default'].map((name) => createLimiter({ limits: '1/day', store, name }));
    expect(limiters.map((limiter) => limiter.tryConsumeSync('k').allowed)).toEqual([true, true, true]);
  });

  it('is not changed by later edits to what it was given', async () => {
    const limit = { algorithm: 'slidingLog', limit: 5, per: 1000 };
    const limiter = createLimiter({ limits: limit });
    await limiter.setLimits('stored', { own: limit });
    limit.limit = 99;
    Reflect.set((await limiter.getLimits('stored')).own, 'limit', 77);
    expect(['k', 'stored'].map((key) => limiter.tryConsumeSync(key).limit)).toEqual([5, 5]);
    expect((await limiter.getLimits('stored')).own.limit).toBe(5);
  });

  it("sees an edit to a call's limits in the next call", () => {
    const limiter = createLimiter({ limits });
    const own = { algorithm: 'slidingLog', limit: 5, per: 1000 };
    limiter.tryConsumeSync('k', { limits: own });
    own.limit = 9;
    expect(limiter.tryConsumeSync('k', { limits: own }).limit).toBe(9);
  });

  it('needs a name on Redis, where tryConsumeSync is an error', async () => {
    const store = redisStore({ client: new Redis({ lazyConnect: true, path: '/nonexistent/redis.sock' }) });
    expectError(
      thrownBy(() => createLimiter({ limits, store })),
      'INVALID_CONFIG',
      /name/,
    );
    const limiter = createLimiter({ limits, store, name: 'api', onStoreError: 'allow' });
    expect(thrownBy(() => limiter.tryConsumeSync('k'))).toMatchObject({
      code: expect.stringMatching(/^INVALID_/),
      message: expect.stringMatching(/tryConsume\b/),
    });
    expectError(await rejectionOf(() => limiter.tryConsume('k', { cost: -1 })), 'INVALID_ARGUMENT', /cost/);
  });
});

describe('memoryStore', () => {
  it.each([
    [{ maxKeys: 0 }, /maxKeys/],
    [{ maxKeys: 1.5 }, /maxKeys/],
    [{ maxkeys: 10 }, /maxKeys/],
    [{ clock: Date.now }, /clock/],
    [{ clock: {} }, /clock/],
  ])('refuses %j', (options, mentions) => {
    expectError(
      thrownBy(() => memoryStore(options)),
      'INVALID_CONFIG',
      mentions,
    );
  });

  it.each([Number.NaN, undefined, Infinity, 'noon'])('reports a clock that gives %s', (now) => {
    const limiter = createLimiter({ limits, store: memoryStore({ clock: { now: () => now } }) });
    expect(thrownBy(() => limiter.tryConsumeSync('k'))).toMatchObject({
      code: expect.stringMatching(/^INVALID_/),
      message: expect.stringMatching(/clock/),
    });
  });
});

describe('manualClock', () => {
  it('starts at 0 or where it is told, and moves only when told', () => {
    expect(manualClock().now()).toBe(0);
    const clock = manualClock(500);
    clock.advance('1.5s');
    clock.advance(1);
    expect(clock.now()).toBe(2001);
    clock.set(7);
    expect(clock.now()).toBe(7);
  });

  it('refuses what is not a time', () => {
    const clock = manualClock(500);
    const calls = [() => manualClock('now'), () => clock.set(Number.NaN), () => clock.advance(-1), clock.advance];
    expect(calls.map((call) => thrownBy(call)?.code?.slice(0, 8))).toEqual(Array(4).fill('INVALID_'));
    expect(clock.now()).toBe(500);
  });
});
