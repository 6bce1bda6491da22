import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter, manualClock, slidingLog } from 'headgate';
import { redisStore } from 'headgate/redis';
import { afterEach, describe, expect, vi } from 'vitest';
import { until } from '../support/until.js';
import { countAllowed, hourly, limiterOn, PATIENT, scriptCalls, test, times, untilOnRedis, watch } from './harness.js';

afterEach(() => vi.useRealTimers());

test('calls of one turn travel in a few scripts, whatever their limiters and shards', async ({ server, client }) => {
  const store = redisStore({ client, ...PATIENT });
  const limiters = ['a', 'b'].map((name) => createLimiter({ name, store, limits: hourly(5) }));
  await limiters[0].tryConsume('warm');
  const before = await scriptCalls(server);
  const decisions = await times(256, (index) => limiters[index % 2].tryConsume(index));
  expect(new Set(decisions.map(({ remaining }) => remaining))).toEqual(new Set([4]));
  const scripts = (await scriptCalls(server)) - before;
  expect(scripts).toBeGreaterThan(1);
  expect(scripts).toBeLessThanOrEqual(16);
});

test('several batches are in flight at once', async ({ server, proxy, connect }) => {
  const limiter = limiterOn(await connect('ioredis 6', proxy), { limits: hourly(5) });
  await limiter.tryConsume('warm');
  const before = await scriptCalls(server);
  proxy.replies.hold();
  const pending = times(256, (index) => limiter.tryConsume(index));
  await until(
    'a second batch has run with no reply to the first',
    async () => (await scriptCalls(server)) > before + 1,
  );
  proxy.replies.release();
  expect((await pending).every(({ allowed }) => allowed)).toBe(true);
});

test('a lone call waits for no timer', async ({ client }) => {
  const limiter = limiterOn(client, { limits: hourly(5) });
  vi.useFakeTimers({ toFake: ['setTimeout', 'setInterval'] });
  expect((await limiter.tryConsume('user')).remaining).toBe(4);
});

test.for(['ioredis 6', 'node-redis 6'])(
  '%s: 50,000 calls in one turn are all answered by Redis, in order',
  async (name, { server, connect }) => {
    // With the default timeout, which such a burst may outlast.
    const limiter = limiterOn(await connect(name, server), { limits: hourly(400) }, { timeout: undefined });
    const decisions = await times(50_000, (index) => limiter.tryConsume(index % 100));
    const outOfOrder = decisions.findIndex(({ allowed, remaining }, index) => {
      const turn = Math.floor(index / 100);
      return allowed !== turn < 400 || remaining !== Math.max(0, 399 - turn);
    });
    expect(outOfOrder).toBe(-1);
  },
);

test('order holds while the script is being loaded again', async ({ server, client }) => {
  const limiter = limiterOn(client, { limits: slidingLog({ limit: 1000, per: '1h' }) });
  await limiter.tryConsume('warm');
  await server.command('SCRIPT', 'FLUSH');
  const decisions = await times(1000, (index) => limiter.tryConsume('user', { label: `n${index}` }));
  expect(decisions.map(({ remaining }) => remaining)).toEqual(decisions.map((_, index) => 999 - index));
});

test('calls of different kinds keep their order', async ({ client }) => {
  const limiter = limiterOn(client, { limits: hourly(2) }, { clock: manualClock() });
  const [first, , afterReset, , blocked, , , raised, peeked] = await Promise.all([
    limiter.tryConsume('user', { cost: 2 }),
    limiter.reset('user'),
    limiter.tryConsume('user'),
    limiter.block('user', '1m'),
    limiter.tryConsume('user'),
    limiter.unblock('user'),
    limiter.setLimits('user', hourly(10)),
    limiter.tryConsume('user'),
    limiter.peek('user'),
  ]);
  expect([first.remaining, afterReset.remaining, blocked.reason]).toEqual([0, 1, 'blocked']);
  expect([raised.remaining, peeked.remaining]).toEqual([8, 8]);
});

test('callers in one batch each resume in their own async scope', async ({ client }) => {
  const limiter = limiterOn(client, { limits: hourly(5) });
  const scope = new AsyncLocalStorage();
  const resumed = await times(3, (index) =>
    scope.run(index, () => limiter.tryConsume('user').then(() => scope.getStore())),
  );
  expect(resumed).toEqual([0, 1, 2]);
});

test("a call does not keep its caller's async scope alive", async ({ client }) => {
  const limiter = limiterOn(client, { limits: hourly(5) });
  const scope = new AsyncLocalStorage();
  const request = await scope.run({}, async () => {
    await limiter.tryConsume('user');
    return new WeakRef(scope.getStore());
  });
  await until('the scope has been freed', () => {
    globalThis.gc();
    return request.deref() === undefined;
  });
  expect((await limiter.tryConsume('user')).remaining).toBe(3);
});

test.for([-1, 1])("the time is Redis's, though this host's is off by %i day", async (days, { client }) => {
  const realMs = Date.now();
  vi.useFakeTimers({ toFake: ['Date'], now: realMs + days * 86_400_000 });
  const limiter = limiterOn(client, { limits: slidingLog({ limit: 5, per: '1h' }) });
  expect((await limiter.tryConsume('user')).remaining).toBe(4);
  const [{ at }] = await limiter.history('user');
  expect(Math.abs(at - realMs)).toBeLessThan(60_000);
});

describe('store.close()', () => {
  test('finishes pending work, and leaves the client open', async ({ client }) => {
    const store = redisStore({ client, ...PATIENT });
    const limiter = createLimiter({ name: 'api', store, limits: hourly(1000) });
    const permit = await limiter.tryAcquire('user', { cost: 100 });
    permit.refund();
    const answers = [];
    for (let call = 0; call < 500; call++) limiter.tryConsume('user').then((decision) => answers.push(decision));
    await store.close();
    expect(await client.ping()).toBe('PONG');
    expect(answers.filter(({ degraded }) => !degraded)).toHaveLength(500);
    expect((await limiterOn(client, { limits: hourly(1000) }).peek('user')).remaining).toBe(500);
  });

  test('waits for a reply that is on its way', async ({ proxy, connect }) => {
    const store = redisStore({ client: await connect('ioredis 6', proxy), ...PATIENT });
    const limiter = createLimiter({ name: 'api', store, limits: hourly(5) });
    await limiter.tryConsume('user');
    proxy.replies.hold();
    limiter.tryConsume('user');
    const onClosed = vi.fn();
    const closing = store.close().then(onClosed);
    await until('the reply is held', () => proxy.replies.waiting > 0);
    expect(onClosed).not.toHaveBeenCalled();
    proxy.replies.release();
    await closing;
  });

  test('ends though Redis is frozen, and may be called again', async ({ server, client }) => {
    const store = redisStore({ client, timeout: 100 });
    const limiter = createLimiter({ name: 'api', store, limits: '1000/s' });
    watch(limiter);
    await untilOnRedis(limiter);
    server.freeze();
    const pending = limiter.tryConsume('user');
    await Promise.all([store.close(), store.close()]);
    expect((await pending).degraded).toBe(true);
  });
});

test('a slow link is given more calls at once, so that steady load does not queue', async ({ client }) => {
  const limiter = limiterOn(client, { limits: '10/hour' });
  await limiter.tryConsume('first');
  const { evalsha } = client;
  let keysSent = 0;
  let delay = sleep(300);
  client.evalsha = async (...args) => {
    keysSent += args[1] - 1;
    return (await Promise.all([evalsha.apply(client, args), delay]))[0];
  };
  await limiter.tryConsume('slow');
  let deliver;
  delay = new Promise((resolve) => {
    deliver = resolve;
  });
  const calls = times(4000, (key) => limiter.tryConsume(key));
  await expect.poll(() => keysSent).toBe(4001);
  deliver();
  expect(countAllowed(await calls)).toBe(4000);
});
