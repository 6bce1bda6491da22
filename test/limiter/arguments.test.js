import { inspect } from 'node:util';
import { concurrency, createLimiter, memoryStore, slidingLog, tryAcquireAll, tryConsumeAll } from 'headgate';
import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';
import { describe, expect, it } from 'vitest';
import { expectError, rejectionOf, setup, thrownBy } from './support.js';

const SECRET = 'sk-live-secret';
const limits = { tokens: slidingLog({ limit: 5, per: '1m' }) };
const tiers = { free: '1/s', pro: '9/s' };

async function expectRejected(call, mentions) {
  const { limiter } = setup({ limits, tiers });
  await limiter.tryConsume(SECRET);
  const error = await rejectionOf(() => call(limiter));
  expectError(error, 'INVALID_ARGUMENT', mentions);
  expect(inspect(error, { depth: null })).not.toContain(SECRET);
  expect(await limiter.peek(SECRET)).toMatchObject({ allowed: true, remaining: 4 });
}

const DECIDING = {
  tryConsume: (limiter, key, options) => limiter.tryConsume(key, options),
  tryConsumeSync: async (limiter, key, options) => limiter.tryConsumeSync(key, options),
  peek: (limiter, key, options) => limiter.peek(key, options),
  tryAcquire: (limiter, key, options) => limiter.tryAcquire(key, options),
  acquire: (limiter, key, options) => limiter.acquire(key, options),
  run: (limiter, key, options) => limiter.run(key, () => {}, options),
};

describe.each(Object.entries(DECIDING))('%s', (_, call) => {
  it.each([
    [5, /cost/],
    [{ cost: -1 }, /cost.*-1/],
    [{ cost: 0.5 }, /cost.*0\.5/],
    [{ cost: null }, /cost/],
    [{ cost: [1] }, /cost/],
    [{ cost: Promise.resolve(1) }, /cost/],
    [{ cost: { token: 1 } }, /token\b.*tokens/],
    [{ cost: { toString: 1 } }, /toString/],
    [{ cost: { tokens: '1' } }, /tokens/],
    [{ cost: { tokens: 1 }, partial: true }, /partial/],
    [{ partial: 1 }, /partial/],
    [{ tier: 'gold' }, /free.*pro/],
    [{ tier: 'constructor' }, /tier/],
    [{ tier: 1 }, /tier/],
    [{ limits: '100' }, /100/],
    [{ label: 7 }, /label/],
    [{ label: 'x'.repeat(1025) }, /label.*1,?024/],
    [{ costs: 2 }, /costs.*cost/],
  ])('rejects options %#', (options, mentions) =>
    expectRejected((limiter) => call(limiter, SECRET, options), mentions),
  );

  it('rejects a bad key without repeating it', async () => {
    for (const key of [undefined, { id: SECRET }, [SECRET, undefined], [[SECRET]], SECRET.repeat(2000)]) {
      await expectRejected((limiter) => call(limiter, key), /key/);
    }
  });
});

describe('other methods', () => {
  it.each([
    ...['reset', 'unblock', 'getLimits', 'clearLimits', 'history', 'inspect'].map((method) => [method, [''], /key/]),
    ['block', [undefined, '1s'], /key/],
    ['block', [SECRET], /duration/],
    ['block', [SECRET, -1], /duration/],
    ['setLimits', [{}, '1/s'], /key/],
    ['setLimits', [SECRET], /limit.*Write/],
    ['setLimits', [SECRET, '1/s', { ttl: 'never' }], /ttl/],
    ['setLimits', [SECRET, '1/s', { tll: 5 }], /ttl/],
    ['history', [SECRET, { max: -1 }], /max/],
    ['history', [SECRET, { offset: 0.5 }], /offset/],
    ['history', [SECRET, { tier: 'free' }], /slidingLog/],
    ['inspect', [SECRET, { cost: 2 }], /cost/],
    ['inspect', [SECRET, { tier: 'gold' }], /free.*pro/],
    ['acquire', [SECRET, { maxWait: -1 }], /maxWait/],
    ['acquire', [SECRET, { signal: new AbortController() }], /signal/],
    ['tryConsume', [SECRET, { maxWait: 5 }], /maxWait/],
    ['tryConsume', [SECRET, { limits: concurrency({ limit: 1 }) }], /cquire/],
    ['run', [SECRET], /function/],
  ])('%s rejects arguments %#', (method, args, mentions) =>
    expectRejected((limiter) => limiter[method](...args), mentions),
  );

  it('asks for a tier when there are no default limits', async () => {
    const { limiter } = setup({ tiers });
    expectError(await rejectionOf(() => limiter.tryConsume('k')), 'INVALID_ARGUMENT', /tier/);
    expect((await limiter.tryConsume('k', { limits: '3/s' })).limit).toBe(3);
  });

  it('refuses an unknown event and a listener that is no function', () => {
    const { limiter } = setup({ limits });
    const errorOf = (...args) => thrownBy(() => limiter.on(...args));
    expectError(errorOf('decide', Boolean), 'INVALID_ARGUMENT', /decision/);
    expectError(errorOf('decision'), 'INVALID_ARGUMENT', /function/);
  });

  it('puts no key in a decision, a permit or a LIMIT_EXCEEDED', async () => {
    const { limiter } = setup({ limits: '2/min' });
    const results = [
      await limiter.tryConsume(SECRET),
      await limiter.tryAcquire(SECRET),
      await rejectionOf(() => limiter.acquire(SECRET, { maxWait: 0 })),
    ];
    expect(results[2].code).toBe('LIMIT_EXCEEDED');
    expect(inspect(results, { depth: null, showHidden: true }) + JSON.stringify(results)).not.toContain(SECRET);
  });

  it('settles and refunds by the cost as it was at the call', async () => {
    const { limiter } = setup({ limits });
    await limiter.tryConsume('k', { cost: 2 });
    const cost = { tokens: 1 };
    const permit = await limiter.tryAcquire('k', { cost });
    cost.tokens = 3;
    await permit.refund();
    expect((await limiter.peek('k')).remaining).toBe(3);
  });
});

describe.each([
  ['tryConsumeAll', tryConsumeAll],
  ['tryAcquireAll', tryAcquireAll],
])('%s', (_, decideAll) => {
  const onRedis = () => {
    const store = redisStore({ client: new Redis({ lazyConnect: true, path: '/nonexistent/redis.sock' }) });
    return createLimiter({ name: 'remote', limits, store });
  };

  it.each([
    ['no list', (entry) => entry, /list|array/],
    ['an empty list', () => [], /entr/],
    ['101 entries', (entry) => Array(101).fill({ ...entry, cost: 0 }), /100/],
    ['a missing entry', (entry) => [entry, undefined], /entr/i],
    ['an entry with no limiter', (entry) => [entry, { key: SECRET }], /limiter/],
    ['an entry with no key', (entry) => [entry, { limiter: entry.limiter }], /key/],
    ['a bad cost in a later entry', (entry) => [entry, { ...entry, cost: -1 }], /cost/],
    ['partial', (entry) => [{ ...entry, partial: true }], /partial/],
    ['limiters on different stores', (entry) => [entry, { limiter: onRedis(), key: 'k' }], /store/],
  ])('rejects %s', (_, entriesOf, mentions) =>
    expectRejected((limiter) => decideAll(entriesOf({ limiter, key: SECRET })), mentions),
  );

  it('decides as one across separate memory stores', async () => {
    const wide = createLimiter({ name: 'api', limits: '5/day', store: memoryStore() });
    const narrow = createLimiter({ name: 'api', limits: '1/day' });
    const entries = [wide, narrow].map((limiter) => ({ limiter, key: 'k' }));
    expect([(await decideAll(entries)).allowed, (await decideAll(entries)).allowed]).toEqual([true, false]);
    expect((await wide.peek('k')).remaining).toBe(4);
  });
});
