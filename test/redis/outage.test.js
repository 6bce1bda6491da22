import { once } from 'node:events';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import express from 'express';
import { createLimiter, tokenBucket, tryConsumeAll } from 'headgate';
import { rateLimit } from 'headgate/express';
import { redisStore } from 'headgate/redis';
import { afterEach, describe, expect, vi } from 'vitest';
import { until } from '../support/until.js';
import { countAllowed, Ledger, limiterOn, test, times, untilOnRedis, watch } from './harness.js';

afterEach(() => vi.restoreAllMocks());

/** Kills Redis, and gives a function that makes limiters on one store there. */
async function withRedisGone({ server, client }, storeOptions) {
  const store = redisStore({ client, timeout: 50, ...storeOptions });
  await server.kill();
  return (options) => {
    const limiter = createLimiter({ name: options.onStoreError ?? 'api', limits: '10/hour', store, ...options });
    watch(limiter);
    return limiter;
  };
}

describe('onStoreError', () => {
  test("'local', the default, enforces the limits in memory", async ({ server, client }) => {
    const limiter = (await withRedisGone({ server, client }))({});
    const decisions = await times(15, () => limiter.tryConsume('user'));
    expect(decisions.map(({ allowed }) => allowed)).toEqual(decisions.map((_, index) => index < 10));
    expect(decisions[0]).toMatchObject({ degraded: true, limit: 10, remaining: 9 });
    expect(await limiter.tryConsume('user')).toMatchObject({ degraded: true, reason: 'limited' });
    expect((await limiter.tryConsume('other')).allowed).toBe(true);
  });

  test("'allow' passes all", async ({ server, client }) => {
    const limiter = (await withRedisGone({ server, client }))({ onStoreError: 'allow' });
    for (const decision of await times(15, () => limiter.tryConsume('user'))) {
      expect(decision).toMatchObject({ allowed: true, degraded: true, retryAfterMs: 0 });
    }
  });

  test("'deny' refuses as unavailable", async ({ server, client }) => {
    const limiter = (await withRedisGone({ server, client }))({ onStoreError: 'deny' });
    const refusal = { allowed: false, reason: 'unavailable', degraded: true, granted: 0, retryAfterMs: 1000 };
    expect(await limiter.tryConsume('user')).toMatchObject(refusal);
    expect(await limiter.peek('user')).toMatchObject(refusal);
  });

  test("'throw' rejects, with a cause and no key", async ({ server, client }) => {
    const limiter = (await withRedisGone({ server, client }))({ onStoreError: 'throw' });
    for (let call = 0; call < 2; call++) {
      const error = await limiter.tryConsume('secret').catch((reason) => reason);
      expect(error).toMatchObject({ code: 'STORE_ERROR', cause: expect.any(Error) });
      expect(inspect(error, { depth: 10 })).not.toContain('secret');
    }
  });

  test('over several limiters the strictest applies, in either order', async ({ server, client }) => {
    const make = await withRedisGone({ server, client });
    const [allow, local, deny, fail] = ['allow', 'local', 'deny', 'throw'].map((onStoreError) =>
      make({ onStoreError, limits: '1/hour' }),
    );
    for (const order of ['slice', 'reverse']) {
      const both = (...pair) => tryConsumeAll(pair[order]().map((limiter) => ({ limiter, key: order })));
      expect((await both(allow, local)).allowed).toBe(true);
      expect((await both(allow, local)).reason).toBe('limited');
      expect((await both(local, deny)).reason).toBe('unavailable');
      await expect(both(deny, fail)).rejects.toMatchObject({ code: 'STORE_ERROR' });
    }
  });

  test('never hides a bad argument', async ({ server, client }) => {
    const limiter = (await withRedisGone({ server, client }))({ onStoreError: 'allow' });
    await limiter.tryConsume('user');
    await expect(limiter.tryConsume(undefined)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
    await expect(limiter.tryConsume('user', { cost: -1 })).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  });

  test('does not cover methods that decide nothing', async ({ server, client }) => {
    const limits = { algorithm: 'slidingLog', limit: 5, per: 1000 };
    const limiter = (await withRedisGone({ server, client }))({ onStoreError: 'allow', limits });
    const calls = [
      ['reset'],
      ['block', '1m'],
      ['unblock'],
      ['setLimits', '1/s'],
      ['getLimits'],
      ['clearLimits'],
      ['history'],
    ];
    for (const [method, ...args] of calls) {
      await expect(limiter[method]('user', ...args), method).rejects.toMatchObject({ code: 'STORE_ERROR' });
    }
  });
});

describe('instances', () => {
  test('divides the local limit, rounding up', async ({ server, client }) => {
    const make = await withRedisGone({ server, client }, { instances: 4 });
    const window = make({ name: 'window' });
    const bucket = make({ name: 'bucket', limits: tokenBucket({ capacity: 21, refill: 1, per: '1h' }) });
    expect(countAllowed(await times(30, () => window.tryConsume('user')))).toBe(3);
    expect(countAllowed(await times(30, () => bucket.tryConsume('user')))).toBe(6);
  });

  test("never takes it below the call's cost, nor above the whole limit", async ({ server, client }) => {
    const limiter = (await withRedisGone({ server, client }, { instances: 4 }))({});
    expect((await limiter.tryConsume('user', { cost: 8 })).allowed).toBe(true);
    expect((await limiter.tryConsume('user', { cost: 8 })).reason).toBe('limited');
    expect((await limiter.tryConsume('other', { cost: 11 })).reason).toBe('too-large');
  });

  test('leaves the limit on Redis whole', async ({ client }) => {
    const limiter = limiterOn(client, { limits: '10/hour' }, { instances: 4 });
    expect(countAllowed(await times(30, () => limiter.tryConsume('user')))).toBe(10);
  });
});

describe('telling the user', () => {
  const outageOf = async (server, limiter) => {
    await server.command('CONFIG', 'SET', 'maxmemory', 1);
    for (let call = 0; call < 3; call++) await times(50, (index) => limiter.tryConsume(index));
    await server.command('CONFIG', 'SET', 'maxmemory', 0);
    await untilOnRedis(limiter);
  };
  const options = { limits: '1000/s', onStoreError: 'local' };

  test('each outage is one degraded and one recovered, and then no warning', async ({ server, client }) => {
    const warn = vi.spyOn(console, 'warn');
    const limiter = limiterOn(client, options);
    const seen = watch(limiter);
    await outageOf(server, limiter);
    await outageOf(server, limiter);
    expect(seen.events).toEqual(['degraded', 'recovered', 'degraded', 'recovered']);
    expect(seen.errors[0]).toMatchObject({ code: 'STORE_ERROR', cause: { message: expect.stringMatching(/OOM/) } });
    expect(warn).not.toHaveBeenCalled();
  });

  test('with no listener, each outage is one warning', async ({ server, client }) => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    const limiter = limiterOn(client, options);
    await outageOf(server, limiter);
    expect(warn).toHaveBeenCalledTimes(1);
    await outageOf(server, limiter);
    expect(warn).toHaveBeenCalledTimes(2);
  });

  test.for([
    [undefined, true],
    ['local', false],
  ])(
    'under the policy %s, the warning says truly whether waiters wait',
    async ([onStoreError, isWaiting], { server, client }) => {
      const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
      await outageOf(server, limiterOn(client, { ...options, onStoreError }));
      expect(warn.mock.lastCall[0].includes('acquire and run wait')).toBe(isWaiting);
    },
  );

  test('calls that write nothing do not end an outage of writes', async ({ server, client }) => {
    const limiter = limiterOn(client, options);
    const seen = watch(limiter);
    await limiter.block('blocked', '1h');
    await server.command('CONFIG', 'SET', 'maxmemory', 1);
    // Long enough for a few probes, each of which is a refusal or a peek.
    for (let round = 0; round < 3; round++) {
      await limiter.tryConsume('user');
      await sleep(450);
      await (round % 2 ? limiter.peek('user') : limiter.tryConsume('blocked'));
    }
    expect(seen.events).toEqual(['degraded']);
  });

  test('a listener that throws changes no decision', async ({ server, client }) => {
    vi.spyOn(console, 'warn').mockImplementation(() => {});
    vi.spyOn(console, 'error').mockImplementation(() => {});
    const limiter = limiterOn(client, options);
    const seen = watch(limiter);
    for (const event of ['degraded', 'recovered']) limiter.on(event, () => expect.fail('from a listener'));
    await outageOf(server, limiter);
    expect(seen.events).toEqual(['degraded', 'recovered']);
  });
});

describe('a known outage', () => {
  test('is answered at once, bar a rare probe', async ({ server, client }) => {
    const { limiter } = new Ledger(client);
    await untilOnRedis(limiter);
    server.freeze();
    await limiter.tryConsume('user');

    const startedAt = performance.now();
    let answered = 0;
    for (let call = 0; call < 100; call++) {
      limiter.tryConsume('user').then(() => answered++);
      await nextTurn();
    }
    await nextTurn();
    const probes = 1 + Math.ceil((performance.now() - startedAt) / 400);
    expect(answered).toBeGreaterThanOrEqual(100 - probes);
  });

  test('ends with the first call a second after the client is back', async ({ server, client }) => {
    const { limiter } = new Ledger(client, { timeout: 1000 });
    await server.kill();
    expect((await limiter.tryConsume('user')).degraded).toBe(true);
    await server.restart();
    await until('the client is back', () => client.status === 'ready');
    await sleep(1000);
    expect((await limiter.tryConsume('user')).degraded).toBe(false);
  });

  test.for([
    ['ioredis 6', 'kill'],
    ['node-redis 6', 'freeze'],
  ])('keeps memory flat under load: %s, %s', async ([name, fault], { server, connect }) => {
    const limiter = limiterOn(await connect(name, server), { limits: '10/s', onStoreError: 'local' }, { timeout: 50 });
    watch(limiter);
    await untilOnRedis(limiter);
    await server[fault]();
    async function heapAfter(rounds) {
      for (let round = 0; round < rounds; round++) {
        await times(1000, (index) => limiter.tryConsume(index));
        await nextTurn();
      }
      globalThis.gc();
      return process.memoryUsage().heapUsed;
    }
    const before = await heapAfter(20);
    // That is 10 bytes a call.
    expect((await heapAfter(200)) - before).toBeLessThan(2_000_000);
  });

  test('leaves Express serving', async ({ server, client, own }) => {
    const limiter = (await withRedisGone({ server, client }))({ limits: '2/hour' });
    const app = express().get('/', rateLimit({ limiter }), (_, response) => response.send('ok'));
    const http = app.listen(0, '127.0.0.1');
    await once(http, 'listening');
    await own({ close: () => http.close().closeAllConnections() });
    const statuses = [];
    for (let call = 0; call < 3; call++) statuses.push((await fetch(`http://127.0.0.1:${http.address().port}`)).status);
    expect(statuses).toEqual([200, 200, 429]);
  });
});

describe('a stalled event loop is no outage', () => {
  const stall = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  // The stall falls before the batch is made, before the client has written it, or before its reply is read.
  const cases = ['ioredis 6', 'node-redis 6'].flatMap((name) => [0, 1, 2].map((turns) => [name, turns]));

  test.for(cases)('%s, %i turns after the call', async ([name, turns], { server, connect }) => {
    const ledger = new Ledger(await connect(name, server));
    await untilOnRedis(ledger.limiter);
    const pending = times(100, () => ledger.call());
    for (let turn = 0; turn < turns; turn++) await nextTurn();
    stall(700);
    expect((await pending).filter((call) => call.degraded)).toEqual([]);
    expect(await ledger.mischarged()).toEqual([]);
  });
});
