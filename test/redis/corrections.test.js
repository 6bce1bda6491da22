import { concurrency, createLimiter, manualClock, slidingLog, tryAcquireAll } from 'headgate';
import { redisStore } from 'headgate/redis';
import { afterEach, describe, vi } from 'vitest';
import { Corrections } from '../../src/stores/shared/corrections.ts';
import { until } from '../support/until.js';
import { hourly, limiterOn, patiently, test, times, untilOnRedis, watch } from './harness.js';

// Redis is read by a second store on a connection of its own, so that no call helps the first to recover.

const TOKENS = hourly(10_000);
const PLACES = concurrency({ limit: 5, lease: '10m' });

afterEach(() => vi.restoreAllMocks());

async function rigOn({ server, proxy, connect }, name, limits, storeOptions) {
  const store = redisStore({ client: await connect(name, proxy, patiently(name)), ...storeOptions });
  const limiter = createLimiter({ name: 'api', store, limits });
  const observer = limiterOn(await connect('ioredis 6', server), { limits });
  watch(limiter);
  await until('Redis answers', async () => !(await limiter.peek('warm')).degraded);
  return {
    store,
    limiter,
    used: async (key = 'user') => (await observer.peek(key)).limits.map(({ used }) => used),
    async permit(cost) {
      await until('Redis answers', async () => !(await limiter.peek('warm')).degraded);
      return limiter.tryAcquire('user', { cost });
    },
  };
}

describe.concurrent.each(['ioredis 6', 'node-redis 6', 'Glide', 'Upstash'])('%s', (name) => {
  test("a settle waits out another call's late reply", async ({ server, proxy, connect, expect }) => {
    const rig = await rigOn({ server, proxy, connect }, name, TOKENS);
    const permit = await rig.permit(1);
    proxy.replies.hold();
    expect((await rig.limiter.tryConsume('other')).degraded).toBe(true);
    await permit.settle(9000);
    proxy.replies.release();
    await until('it is settled', async () => (await rig.used())[0] > 1);
    await rig.store.close();
    expect(await rig.used()).toEqual([9000]);
  });

  test.for(['requests', 'replies'])(
    'a settle counts once, with %s held past the timeout',
    async (direction, { server, proxy, connect, expect }) => {
      const rig = await rigOn({ server, proxy, connect }, name, TOKENS);
      const permit = await rig.permit(1);
      proxy[direction].hold();
      await permit.settle(900);
      proxy[direction].release();
      await until('it is settled', async () => (await rig.used())[0] > 1);
      await untilOnRedis(rig.limiter);
      await rig.store.close();
      expect(await rig.used()).toEqual([900]);
    },
  );

  test('a settle counts once, though its reply is lost', async ({ server, proxy, connect, expect }) => {
    const rig = await rigOn({ server, proxy, connect }, name, TOKENS);
    const permit = await rig.permit(1);
    await Promise.all([proxy.cutNextReply(), permit.settle(900)]);
    await untilOnRedis(rig.limiter);
    await rig.store.close();
    expect(await rig.used()).toEqual([900]);
  });

  test('places taken by calls whose reply is late are freed', async ({ server, proxy, connect, expect }) => {
    const rig = await rigOn({ server, proxy, connect }, name, PLACES);
    proxy.replies.hold();
    const permits = await times(5, () => rig.limiter.tryAcquire('user'));
    expect(permits.map(({ degraded }) => degraded)).toEqual(permits.map(() => true));
    expect(await rig.used()).toEqual([5]);
    await Promise.all(permits.map((permit) => permit.release()));
    proxy.replies.release();
    await until('they are free', async () => (await rig.used())[0] === 0);
  });
});

describe.concurrent('on any client', () => {
  test('places are freed though the reply never comes', async ({ server, proxy, connect, expect }) => {
    // This client does not send a command again.
    const rig = await rigOn({ server, proxy, connect }, 'node-redis 6', PLACES);
    const kept = await rig.permit();
    proxy.replies.hold();
    await times(3, () => rig.limiter.tryAcquire('user'));
    expect(await rig.used()).toEqual([4]);
    proxy.dropConnections();
    proxy.replies.release();
    await until('they are free', async () => (await rig.used())[0] === 1);
    await kept.release();
    await until('all are free', async () => (await rig.used())[0] === 0);
  });

  test('a late joint permit is given back on every record', async ({ server, proxy, connect, expect }) => {
    const rig = await rigOn({ server, proxy, connect }, 'ioredis 6', { tokens: TOKENS, places: PLACES });
    const bothUsed = async () => [await rig.used('a'), await rig.used('b')].flat();
    proxy.replies.hold();
    await tryAcquireAll(['a', 'b'].map((key) => ({ limiter: rig.limiter, key, cost: 7 })));
    expect(await bothUsed()).toEqual([7, 1, 7, 1]);
    proxy.replies.release();
    await until('it is given back', async () => (await bothUsed()).every((used) => used === 0));
  });

  test('late permits that were merged give back only their own', async ({ server, proxy, connect, expect }) => {
    const rig = await rigOn({ server, proxy, connect }, 'ioredis 6', hourly(10));
    await rig.permit(4);
    proxy.replies.hold();
    await times(20, () => rig.limiter.tryAcquire('user'));
    expect(await rig.used()).toEqual([10]);
    proxy.replies.release();
    await until('they are given back', async () => (await rig.used())[0] < 10);
    await rig.store.close();
    expect(await rig.used()).toEqual([4]);
  });

  test('corrections wait for a Redis that refuses writes', async ({ server, proxy, connect, expect }) => {
    const limits = { tokens: slidingLog({ limit: 1000, per: '1h' }), places: PLACES };
    const rig = await rigOn({ server, proxy, connect }, 'ioredis 6', limits);
    const [settled, refunded, released] = [await rig.permit(1), await rig.permit(20), await rig.permit(300)];
    await server.command('CONFIG', 'SET', 'maxmemory', 1);
    await settled.settle(5);
    await Promise.all([refunded.refund(), released.release()]);
    expect(await rig.used()).toEqual([321, 3]);
    await server.command('CONFIG', 'SET', 'maxmemory', 0);
    await until('the places are free', async () => (await rig.used())[1] === 0);
    await rig.store.close();
    expect(await rig.used()).toEqual([305, 0]);
  });

  test('the first call after an outage sees what was owed', async ({ server, proxy, connect, expect }) => {
    const rig = await rigOn({ server, proxy, connect }, 'ioredis 6', TOKENS);
    const permit = await rig.permit(1);
    proxy.replies.hold();
    await rig.limiter.tryConsume('other');
    await permit.settle(10_000);
    proxy.replies.release();
    const decision = await until('Redis decides', async () => {
      const decision = await rig.limiter.tryConsume('user');
      return !decision.degraded && decision;
    });
    expect(decision.reason).toBe('limited');
  });
});

test('a renewal that its release has overtaken does not keep the place', async ({ client, expect }) => {
  const clock = manualClock();
  const limiter = limiterOn(client, { limits: PLACES }, { clock });
  const permit = await limiter.tryAcquire('user');
  const send = client.evalsha.bind(client);
  let sendRenewal;
  client.evalsha = (...args) => {
    client.evalsha = send;
    return new Promise((resolve) => {
      sendRenewal = () => send(...args).then(resolve);
    });
  };
  clock.advance('4m');
  await until('the renewal is on its way', () => sendRenewal);
  await permit.release();
  await sendRenewal();
  await expect.poll(async () => (await limiter.peek('user')).limits[0].used).toBe(0);
});

describe('the queue of corrections', () => {
  function queueOf(count, untilMs) {
    const corrections = new Corrections({ isDown: () => false }, 500, () => {});
    const retried = [];
    for (let number = 0; number < count; number++) {
      const retry = () => {
        retried.push(number);
        corrections.delete(owed);
      };
      const owed = { lane: 0, untilMs, isCorrection: true, retry };
      corrections.add(owed);
    }
    corrections.retry();
    return retried;
  }

  test('keeps the first 100,000 in order, and warns once of the rest', ({ expect }) => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    const retried = queueOf(100_002, Infinity);
    expect([retried.length, retried.every((number, index) => number === index)]).toEqual([100_000, true]);
    expect(warn.mock.calls).toEqual([[expect.stringContaining('100,000 were already waiting')]]);
  });

  test('drops those whose time is up, and warns once', ({ expect }) => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    expect(queueOf(2, performance.now())).toEqual([]);
    expect(warn.mock.calls).toEqual([[expect.stringContaining('within 5 minutes')]]);
  });
});

describe('store.close()', () => {
  test('delivers what an outage left owing', async ({ server, proxy, connect, expect }) => {
    const rig = await rigOn({ server, proxy, connect }, 'ioredis 6', TOKENS, { timeout: 1000 });
    const permit = await rig.permit(1);
    proxy.requests.hold();
    await permit.settle(900);
    proxy.requests.release();
    await rig.store.close();
    expect(await rig.used()).toEqual([900]);
  });

  test('ends, with a warning, if Redis will not take it', async ({ server, proxy, connect, expect }) => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    const rig = await rigOn({ server, proxy, connect }, 'ioredis 6', TOKENS);
    const permit = await rig.permit(1);
    server.freeze();
    await permit.settle(900);
    await rig.store.close();
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/closed while .* still waited for it/)]]);
  });
});
