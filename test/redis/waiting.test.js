// What waiters do when other processes, or Redis itself, are in play.
import { acquireAll, concurrency, createLimiter, manualClock } from 'headgate';
import { redisStore } from 'headgate/redis';
import { expect } from 'vitest';
import { clientNamed } from '../support/clients.js';
import { hourly, limiterOn, test, untilOnRedis, watch } from './harness.js';

/** Makes the client hold back its next reply until `deliver()`. */
function holdNextReply(client) {
  const { evalsha } = client;
  let deliver;
  const delivered = new Promise((resolve) => {
    deliver = resolve;
  });
  client.evalsha = async (...args) => {
    client.evalsha = evalsha;
    return (await Promise.all([evalsha.apply(client, args), delivered]))[0];
  };
  return deliver;
}

test('a waiter whose reply comes after the timeout is charged once', async ({ client }) => {
  const limiter = limiterOn(client, { limits: hourly(100), onStoreError: undefined }, { timeout: 1000 });
  watch(limiter);
  await untilOnRedis(limiter);
  const deliver = holdNextReply(client);
  limiter.on('degraded', deliver);
  await limiter.acquire('user', { cost: 10 });
  await expect.poll(async () => (await limiter.peek('user')).remaining).toBe(90);
});

test('a waiter refused by the local policy is served once Redis is back', async ({ server, client }) => {
  const limiter = limiterOn(client, { limits: hourly(100), onStoreError: 'local' }, { timeout: 300, instances: 100 });
  watch(limiter);
  await untilOnRedis(limiter);
  await server.freeze();
  expect((await limiter.acquire('user')).degraded).toBe(true);
  const next = limiter.acquire('user');
  expect((await limiter.peek('user')).reason).toBe('limited');
  await server.thaw();
  expect(await next).toMatchObject({ allowed: true, degraded: false });
});

test('in an outage, joint waiters leave their headroom of the local share', async ({ server, client }) => {
  const store = redisStore({ client, timeout: 300, instances: 10 });
  const [tenants, provider] = ['tenants', 'provider'].map((name) =>
    createLimiter({ name, store, limits: hourly(100), onStoreError: 'local' }),
  );
  for (const limiter of [tenants, provider]) watch(limiter);
  await untilOnRedis(provider);
  const ask = (key, cost, headroom) =>
    acquireAll([
      { limiter: tenants, key, cost },
      { limiter: provider, key: 'all', cost, headroom },
    ]);
  await server.freeze();
  expect((await ask('batch', 5, 0.5)).degraded).toBe(true);
  const moreBatch = ask('batch', 1, 0.5);
  expect(await ask('chat', 5, 0)).toMatchObject({ degraded: true, remaining: 0 });
  await server.thaw();
  expect(await moreBatch).toMatchObject({ allowed: true, degraded: false });
});

test('a place freed elsewhere is found while one is held here under another limit', async ({ client }) => {
  const tiers = { job: { jobs: concurrency({ limit: 5 }) }, query: { queries: concurrency({ limit: 1 }) } };
  const [here, elsewhere] = [limiterOn(client, { tiers }), limiterOn(client, { tiers })];
  const theirs = await elsewhere.acquire('key', { tier: 'query' });
  const job = await here.acquire('key', { tier: 'job' });
  const waiting = here.acquire('key', { tier: 'query' });
  expect((await here.peek('key', { tier: 'query' })).allowed).toBe(false);
  await theirs.release();
  const query = await waiting;
  expect(query.allowed).toBe(true);
  await Promise.all([query.release(), job.release()]);
});

test('maxWait ends a wait though every refusal is overtaken by a wake-up', async ({ client }) => {
  const clock = manualClock();
  const limiter = limiterOn(client, { limits: concurrency({ limit: 1 }) }, { clock });
  const held = await limiter.acquire('key');
  const { evalsha } = client;
  let isWaking = true;
  // A waiter's ask (operation 4) is answered only after a later local change, so each refusal is stale when it comes.
  client.evalsha = async (...args) => {
    const reply = await evalsha.apply(client, args);
    if (isWaking && args[3][0].includes('],[4,')) {
      clock.advance(10);
      await limiter.unblock('key');
    }
    return reply;
  };
  await expect(limiter.acquire('key', { maxWait: 100 })).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
  isWaking = false;
  expect(clock.now()).toBe(110);
  await held.release();
});

test.for([
  ['ioredis 6', undefined],
  ['ioredis 6', 'local'],
  ['node-redis 5', 'deny'],
])('waiters end once %s is closed, under the policy %s', async ([name, onStoreError], { server }) => {
  const { client, close } = await clientNamed(name).connect(server);
  // The clock stands still, so no poll comes due.
  const limiter = limiterOn(client, { limits: hourly(1), onStoreError }, { clock: manualClock() });
  watch(limiter);
  await limiter.tryConsume('user');
  const waiters = Promise.allSettled([1, 2, 3].map(() => limiter.acquire('user')));
  await limiter.peek('user');
  await close();
  const ends = (await waiters).map(({ reason }) => reason?.code ?? 'served');
  expect(ends).toEqual([onStoreError === 'local' ? 'served' : 'STORE_ERROR', 'STORE_ERROR', 'STORE_ERROR']);
});
