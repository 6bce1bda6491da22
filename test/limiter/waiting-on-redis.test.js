import { AsyncLocalStorage } from 'node:async_hooks';
import { acquireAll, concurrency, createLimiter, manualClock } from 'headgate';
import { redisStore } from 'headgate/redis';
import { expect, it, vi } from 'vitest';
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
