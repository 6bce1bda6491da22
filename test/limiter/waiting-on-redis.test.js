import { AsyncLocalStorage } from 'node:async_hooks';
import { acquireAll, concurrency, createLimiter, manualClock, tokenBucket } from 'headgate';
import { redisStore } from 'headgate/redis';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { atOnce, nextTurn, START, watch } from '../suite/kit.js';
import { watchStore } from '../support/quiet-store.js';
import { sharedRedis } from '../support/shared-redis.js';

const redis = sharedRedis();

async function setup(name, limits) {
  const clock = manualClock(START);
  const limiterOf = () =>
    createLimiter({ name, limits, store: redisStore({ client: redis.client, clock, timeout: '30s' }) });
  const limiter = limiterOf();
  await limiter.peek('k');
  return { clock, limiter, limiterOf };
}

/** Returns once a round trip has passed in which no script ran. */
async function scriptsRun() {
  let count;
  for (let before = -1; count !== before; ) {
    before = count;
    await nextTurn();
    const stats = await redis.client.info('commandstats');
    count = [...stats.matchAll(/cmdstat_eval(?:sha)?:calls=(\d+)/g)].reduce((sum, [, calls]) => sum + Number(calls), 0);
  }
  return count;
}

it('sends the waiters that fit together', async () => {
  const { limiter, clock } = await setup('together', '200/s');
  await limiter.tryConsume('k', { cost: 200 });
  const waiters = Array.from({ length: 1000 }, () => watch(limiter.acquire('k')));
  const before = await scriptsRun();
  clock.advance('1s');
  await waiters[199].done;
  expect((await scriptsRun()) - before).toBeLessThanOrEqual(15);
  expect(waiters.findIndex(({ state }) => state === 'pending')).toBe(200);
});

it.each([
  ['one tenant', () => 0],
  ['ten tenants', (index) => index % 10],
  ['a tenant each', (index) => index],
])('sends waiters on several keys together, of mixed costs and from %s', async (name, tenantOf) => {
  const store = redisStore({
    client: redis.client,
    clock: manualClock(START),
    timeout: '30s',
    prefix: name.slice(0, 3).trim(),
  });
  const [tenants, provider] = ['tenants', 'provider'].map((name) => createLimiter({ name, limits: '1m/s', store }));
  const watched = watchStore(store, []);
  await atOnce(1000, (index) => {
    const [key, cost] = [tenantOf(index), 1 + ((index * 7) % 13)];
    const entries = [
      { limiter: tenants, key, cost },
      { limiter: provider, key: 'all', cost },
    ];
    return acquireAll(entries, { group: key });
  });
  expect(watched.askCount).toBe(1000);
  expect(watched.roundCount).toBeLessThanOrEqual(8);
});

it('asks nothing in the first seconds of its sleep, however many join', async () => {
  const { limiter, clock } = await setup('asleep', '1/min');
  await limiter.tryConsume('k');
  watch(limiter.acquire('k'));
  const before = await scriptsRun();
  for (let step = 1; step < 20; step++) {
    watch(limiter.acquire('k'));
    clock.advance(200);
    expect(await scriptsRun()).toBe(before);
  }
});

it('does not poll often for a place that this process holds', async () => {
  const { limiter, clock } = await setup('local', concurrency({ limit: 1, lease: '1h' }));
  const permit = await limiter.acquire('k');
  const waiter = limiter.acquire('k');
  const before = await scriptsRun();
  for (let step = 1; step < 20; step++) {
    clock.advance(200);
    expect(await scriptsRun()).toBe(before);
  }
  await permit.release();
  expect((await waiter).allowed).toBe(true);
});

it('polls for a place held elsewhere, though it holds another itself', async () => {
  const { limiter, limiterOf, clock } = await setup('elsewhere', concurrency({ limit: 2, lease: '1h' }));
  await limiter.acquire('k');
  const permit = await limiterOf().acquire('k');
  const waiter = watch(limiter.acquire('k'));
  await scriptsRun();
  await permit.release();
  clock.advance('1s');
  await vi.waitFor(() => expect(waiter.state).toBe('resolved'), 20_000);
});

const CHANGES = [
  ['a raised limit', '1/10m', (limiter) => limiter.tryConsume('k'), (other) => other.setLimits('k', '9/10m')],
  ['a reset', '1/10m', (limiter) => limiter.tryConsume('k'), (other) => other.reset('k')],
  ['a lifted block', '9/10m', (limiter) => limiter.block('k', Infinity), (other) => other.unblock('k')],
  [
    'more places',
    concurrency({ limit: 1, lease: '1h' }),
    (limiter) => limiter.acquire('k'),
    (other) => other.setLimits('k', concurrency({ limit: 9 })),
  ],
];

it.each(CHANGES)('sees %s from another process within 5 s', async (name, limits, useUp, change) => {
  const { limiter, limiterOf, clock } = await setup(`sees ${name}`, limits);
  await useUp(limiter);
  const waiter = watch(limiter.acquire('k'));
  await scriptsRun();
  await change(limiterOf());
  for (let step = 0; step < 10; step++) {
    // Each is more urgent than the last, so the line sets its alarm anew.
    if (step < 4) watch(limiter.acquire('k', { maxWait: 1e9 - step * 1e6 }));
    clock.advance(490);
  }
  await scriptsRun();
  expect(waiter.state).toBe('resolved');
});

it.each(CHANGES)('does not reject a new waiter on an answer from before %s', async (name, limits, useUp, change) => {
  const { limiter, limiterOf } = await setup(`new ${name}`, limits);
  await useUp(limiter);
  const first = watch(limiter.acquire('k'));
  await scriptsRun();
  await expect(limiter.acquire('k', { maxWait: 0 })).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
  await change(limiterOf());
  expect((await limiter.acquire('k', { maxWait: 0, cost: 0 })).allowed).toBe(true);
  expect(first.state).toBe('resolved');
});

it('does not reject a waiter on an answer that was already on its way', async () => {
  const { limiter, limiterOf } = await setup('on its way', '1/10m');
  await limiter.tryConsume('k');
  const { evalsha } = redis.client;
  let second;
  vi.spyOn(redis.client, 'evalsha').mockImplementationOnce(async (...args) => {
    const reply = await evalsha.apply(redis.client, args);
    await limiterOf().reset('k');
    second = limiter.acquire('k', { maxWait: 0 });
    return reply;
  });
  await expect(limiter.acquire('k', { maxWait: 0 })).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
  vi.restoreAllMocks();
  expect((await second).allowed).toBe(true);
});

it('polls less often as more keys wait, and still finds each freed place', async () => {
  const count = 2000;
  const { limiter, limiterOf, clock } = await setup('many', concurrency({ limit: 1, lease: '1h' }));
  const other = limiterOf();
  const permits = await atOnce(count, (key) => other.tryAcquire(key));
  const waiters = atOnce(count, (key) => limiter.acquire(key));
  const evalsha = vi.spyOn(redis.client, 'evalsha');
  const pass = async (ms) => {
    for (let step = 0; step < ms / 100; step++) {
      clock.advance(100);
      await scriptsRun();
    }
  };
  await pass(1000);
  evalsha.mockClear();
  await pass(2000);
  const asks = JSON.stringify(evalsha.mock.calls).match(/:many:/g).length;
  vi.restoreAllMocks();
  expect(asks).toBeLessThanOrEqual(3 * count);
  await Promise.all(permits.map((permit) => permit.release()));
  await pass(1000);
  expect(await waiters).toHaveLength(count);
});

it('keeps the order of waiters with mixed costs that go together', async () => {
  const { limiter, clock } = await setup('mixed', '10/s');
  const costs = [3, 3, 3, 3, 1, 1, 9, 1, 10, 1];
  const served = [];
  for (const [index, cost] of costs.entries()) limiter.acquire('k', { cost }).then(() => served.push(index));
  for (const count of [3, 6, 8, 9, 10]) {
    await vi.waitFor(() => expect(served.length).toBeGreaterThanOrEqual(count), 20_000);
    await scriptsRun();
    expect(served).toEqual([...costs.keys()].slice(0, count));
    clock.advance('1s');
  }
});

it('resumes each caller of a batch in its own async scope', async () => {
  const { limiter } = await setup('scopes', '100/s');
  const scopes = new AsyncLocalStorage();
  const seen = await atOnce(4, (index) =>
    scopes.run(index, async () => {
      await limiter.tryConsume('k');
      return [scopes.getStore(), await limiter.run('k', () => scopes.getStore())];
    }),
  );
  expect(seen).toEqual([0, 1, 2, 3].map((index) => [index, index]));
});

describe('tenants that are over their own limits', () => {
  async function backlog(prefix) {
    const clock = manualClock(START);
    const storeOf = () => redisStore({ client: redis.client, clock, timeout: '30s', prefix });
    const tenantsOn = (store) => createLimiter({ name: 'tenants', limits: '1/hour', store });
    const store = storeOf();
    const tenants = tenantsOn(store);
    const provider = createLimiter({ name: 'provider', limits: '1m/s', store });
    const { quiet } = watchStore(store, []);
    const call = (key, options) =>
      acquireAll(
        [
          { limiter: tenants, key },
          { limiter: provider, key: 'all' },
        ],
        { group: key, ...options },
      );
    await atOnce(600, (key) => call(key));
    const waiters = Array.from({ length: 600 }, (_, key) => watch(call(key, { maxWait: '2h' })));
    await quiet();
    return { clock, store, quiet, call, waiters, elsewhere: tenantsOn(storeOf()) };
  }

  it('hold up nobody at a shared key with their polls', async () => {
    const { clock, store, quiet, call } = await backlog('polls');
    const decide = vi.spyOn(store, 'decide');
    clock.advance('5s');
    await nextTurn();
    await call('newcomer');
    await quiet();
    const sizes = decide.mock.calls.map(([entries]) => entries.length);
    expect(sizes.toSorted()).toEqual([...new Array(600).fill(1), 2]);
  });

  it('see each change from another process within 5 s, and otherwise wait out their time', async () => {
    const { clock, quiet, waiters, elsewhere } = await backlog('changes');
    const pass = async (duration) => {
      clock.advance(duration);
      await nextTurn();
      await quiet();
    };
    const ended = () => waiters.flatMap(({ state }, key) => (state === 'pending' ? [] : `${key} ${state}`));
    await pass(4900);
    await Promise.all([elsewhere.reset(1), elsewhere.block(2, '3h'), elsewhere.setLimits(3, '0/hour')]);
    await pass(4900);
    expect(ended()).toEqual(['1 resolved', '2 rejected', '3 rejected']);
    await pass('1h');
    expect(waiters.filter(({ state }) => state === 'resolved')).toHaveLength(598);
  });
});

describe.each([
  ['one key', false],
  ['several keys', true],
])('on a slow link, waiters on %s', (keys, isJoint) => {
  const COUNT = 200;
  const ROUND_TRIP_MS = 50;

  /** Sends a burst at a key with 990 tokens spent, and gives each call's end. */
  async function burst(name, tokens, costOf, maxWait) {
    const clock = manualClock(START);
    const store = redisStore({ client: redis.client, clock, timeout: '30s' });
    const [provider, tenants] = [tokens, '1m/s'].map((limit, index) =>
      createLimiter({ name: `${keys} ${name} ${index}`, limits: { tokens: limit }, store }),
    );
    await provider.acquire('k', { cost: 990 });
    const watched = watchStore(store, [provider.name]);
    const ends = atOnce(COUNT, (index) => {
      const entries = [{ limiter: provider, key: 'k', cost: { tokens: costOf(index) } }];
      if (isJoint) entries.push({ limiter: tenants, key: index });
      return acquireAll(entries, { maxWait }).then(
        () => 'allowed',
        (error) => error.decision.reason,
      );
    });
    const { evalsha } = redis.client;
    let roundCount = 0;
    const slowed = vi.spyOn(redis.client, 'evalsha').mockImplementation(async (...args) => {
      const reply = await evalsha.apply(redis.client, args);
      if (roundCount < watched.roundCount) clock.advance(ROUND_TRIP_MS);
      roundCount = watched.roundCount;
      return reply;
    });
    onTestFinished(() => slowed.mockRestore());
    return { clock, ends, quiet: watched.quiet, tookMs: () => clock.now() - START };
  }

  it.each([
    ['equal costs', () => 50, '1m', () => 'limited'],
    ['mixed costs', (index) => 11 + (((index + 5) * 7) % 50), '1m', () => 'limited'],
    ['falling costs', (index) => 900 - index, 200, () => 'limited'],
    ['every other cost fitting', (index) => (index % 2 ? 0 : 50), 0, (index) => (index % 2 ? 'allowed' : 'limited')],
    ['every other too large', (index) => (index % 2) * 5000, '1m', (index) => (index % 2 ? 'too-large' : 'allowed')],
  ])('with %s are rejected without a round trip each', async (name, costOf, maxWait, endOf) => {
    const { ends, tookMs } = await burst(name, '1000/hour', costOf, maxWait);
    expect(await ends).toEqual(Array.from({ length: COUNT }, (_, index) => endOf(index)));
    expect(tookMs()).toBeLessThanOrEqual(12 * ROUND_TRIP_MS);
  });

  it('that wait for a place are all rejected when their time is up', async () => {
    const places = concurrency({ limit: 1, lease: '1h' });
    const { clock, ends, quiet, tookMs } = await burst('places', places, (index) => index, 1000);
    await quiet();
    clock.advance(1000 - tookMs());
    expect(await ends).toEqual(new Array(COUNT).fill('limited'));
    expect(tookMs()).toBeLessThanOrEqual(1000 + 2 * ROUND_TRIP_MS);
  });

  it('are not rejected for the longer wait of a dearer call', async () => {
    const bucket = tokenBucket({ capacity: 1000, refill: 1, per: '1s' });
    const costOf = (index) => [500, 15][index] ?? 500;
    const { clock, ends, quiet } = await burst('cheaper', bucket, costOf, '10s');
    await quiet();
    clock.advance('5s');
    expect(await ends).toEqual(Array.from({ length: COUNT }, (_, index) => (index === 1 ? 'allowed' : 'limited')));
  });
});
