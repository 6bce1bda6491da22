import { AsyncLocalStorage } from 'node:async_hooks';
import { concurrency, createLimiter, manualClock } from 'headgate';
import { redisStore } from 'headgate/redis';
import { expect, it, vi } from 'vitest';
import { atOnce, nextTurn, START, watch } from '../suite/kit.js';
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

it('asks nothing while it sleeps, however many join', async () => {
  const { limiter, clock } = await setup('asleep', '1/min');
  await limiter.tryConsume('k');
  limiter.acquire('k');
  const before = await scriptsRun();
  for (let second = 1; second < 20; second++) {
    limiter.acquire('k');
    clock.advance('1s');
    expect(await scriptsRun()).toBe(before);
  }
});

it('does not poll for a place that this process holds', async () => {
  const { limiter, clock } = await setup('local', concurrency({ limit: 1, lease: '1h' }));
  const permit = await limiter.acquire('k');
  const waiter = limiter.acquire('k');
  const before = await scriptsRun();
  for (let second = 1; second < 20; second++) {
    clock.advance('1s');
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
