// What a store sends when: by what Redis gets done, and in order.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { createLimiter, fixedWindow, manualClock, slidingLog } from 'headgate';
import { redisStore } from 'headgate/redis';
import { describe, expect } from 'vitest';
import { Backlog } from '../../src/stores/redis/backlog.ts';
import { Distance, Flow } from '../../src/stores/redis/flow.ts';
import { LATE } from '../../src/stores/redis/protocol.ts';
import { SCRIPT } from '../../src/stores/redis/script.generated.ts';
import { until } from '../support/until.js';
import { countAllowed, hourly, limiterOn, PATIENT, scriptCalls, test, times, watch } from './harness.js';

/** Notes an ioredis client's script calls, and while `isHolding`, keeps each reply until its `deliver()`. */
function tap(client) {
  const seen = { sent: [], isHolding: false };
  for (const method of ['eval', 'evalsha']) {
    const send = client[method].bind(client);
    client[method] = (script, keyCount, keys, args) => {
      const call = { method, keys: keys.slice(1).map((key) => key.split(':').at(-1)) };
      seen.sent.push(call);
      const reply = send(script, keyCount, keys, args);
      if (!seen.isHolding) return reply;
      return new Promise((resolve) => {
        call.deliver = () => {
          resolve(reply);
          return reply.then(nextTurn);
        };
      });
    };
  }
  seen.letGo = () => {
    seen.isHolding = false;
    for (const call of seen.sent) call.deliver?.();
  };
  return seen;
}

/** Passes an ioredis client's batches on one at a time, but answers the first `count` as late, each after `eachMs`. */
function makeLate(client, count, eachMs) {
  const send = client.evalsha.bind(client);
  let ahead = Promise.resolve();
  let left = count;
  client.evalsha = (...args) => {
    ahead = ahead.then(() => (left-- > 0 ? sleep(eachMs).then(() => [LATE, Date.now()]) : send(...args)));
    return ahead;
  };
}

describe('a burst', () => {
  test('that outlasts the timeout on a narrow link is no outage', async ({ proxy, connect }) => {
    const limiter = limiterOn(await connect('ioredis 6', proxy), { limits: '1/hour' }, { timeout: 1000 });
    const { events } = watch(limiter);
    await limiter.tryConsume('warm');
    // A full window of these names takes two timeouts to send.
    proxy.requests.bytesPerSecond = 70_000;
    const decisions = await times(1280, (index) => limiter.tryConsume(`${index % 640}`.padEnd(120, 'x')));
    expect({ allowed: countAllowed(decisions), events }).toEqual({ allowed: 640, events: [] });
  });

  test('whose batches are late behind late ones is no outage', async ({ client }) => {
    const limiter = limiterOn(client, { limits: '1/hour' }, { timeout: 1000 });
    const { events } = watch(limiter);
    await limiter.tryConsume('warm');
    makeLate(client, 16, 80);
    const decisions = await times(2560, (index) => limiter.tryConsume(index % 1280));
    expect({ allowed: countAllowed(decisions), events }).toEqual({ allowed: 1280, events: [] });
  });

  test('that is all in flight is no outage for a call made behind it', async ({ client }) => {
    const limiter = limiterOn(client, { limits: '1/hour' }, { timeout: 1000 });
    const { events } = watch(limiter);
    await limiter.tryConsume('warm');
    makeLate(client, 8, 160);
    const burst = times(512, (key) => limiter.tryConsume(key));
    await nextTurn();
    const behind = await limiter.tryConsume('behind');
    expect({ allowed: countAllowed([...(await burst), behind]), events }).toEqual({ allowed: 513, events: [] });
  });

  test('whose every batch is late ends as an outage', async ({ client }) => {
    const limiter = limiterOn(client, { limits: '1/hour', onStoreError: 'deny' }, { timeout: 300 });
    watch(limiter);
    await until('Redis answers', async () => (await limiter.peek('warm')).allowed);
    makeLate(client, Infinity, 5);
    const decisions = await times(1280, (key) => limiter.tryConsume(key));
    expect(new Set(decisions.map(({ reason }) => reason))).toEqual(new Set(['unavailable']));
  });

  test('sends the script once to a server that has lost it', async ({ server, client }) => {
    const limiter = limiterOn(client, { limits: hourly(1) });
    await limiter.tryConsume('warm');
    await server.command('SCRIPT', 'FLUSH');
    const { sent } = tap(client);
    expect(countAllowed(await times(1000, (key) => limiter.tryConsume(key)))).toBe(1000);
    expect(sent.filter(({ method }) => method === 'eval')).toHaveLength(1);
  });
});

describe("a new store's first call", () => {
  test('sends the script only to a server that lacks it', async ({ client }) => {
    const { sent } = tap(client);
    for (let store = 0; store < 2; store++) await limiterOn(client, { limits: '9/hour' }).tryConsume('k');
    expect(sent.map(({ method }) => method)).toEqual(['evalsha', 'eval', 'evalsha']);
  });

  test('is no outage where loading the script takes most of the timeout', async ({ proxy, connect }) => {
    const limiter = limiterOn(await connect('ioredis 6', proxy), { limits: '9/hour' }, { timeout: 1500 });
    // Three trips and the script come to more than the timeout, and the script alone to over half.
    proxy.replies.delayMs = 250;
    proxy.requests.bytesPerSecond = SCRIPT.length / 0.85;
    expect(await limiter.tryConsume('k')).toMatchObject({ degraded: false, remaining: 8 });
  });
});

describe('what may be in flight, with a round trip of 1 ms and a timeout of 500', () => {
  function fullBatchesAfter(tookMs, isLate, firstMs = 1) {
    const flow = new Flow(500, 1, new Distance());
    flow.noteReply({ deliveredMs: 0, load: 64, loadAhead: 0, allLoadAhead: 0, isInBurst: true }, firstMs, false);
    flow.noteReply(
      { deliveredMs: 0, load: 64, loadAhead: 15 * 64, allLoadAhead: 15 * 64, isInBurst: true },
      tookMs,
      isLate,
    );
    while (!flow.isFull) flow.load += 64;
    return flow.load / 64;
  }

  test.for([
    ['doubles if 16 batches are answered quickly', 20, false, 32],
    ['grows to what takes 100 ms', 80, false, 21],
    ['stays after a slow reply, which may be the link', 400, false, 16],
    ['falls to what takes 100 ms after a missed deadline', 600, true, 3],
    ['halves after a missed deadline, however quick the reply', 20, true, 8],
  ])('%s', ([, tookMs, isLate, expected]) => {
    expect(fullBatchesAfter(tookMs, isLate)).toBe(expected);
  });

  test('falls after a missed deadline, though a busy process read the first reply as late as that', () => {
    expect(fullBatchesAfter(800, true, 800)).toBe(6);
  });
});

describe('what a script has no time for', () => {
  // The client cannot know that stored limits make these calls dear, so it fills its batches with them.
  const DEAR = Array.from({ length: 100 }, (_, index) => fixedWindow({ limit: 1000, per: `${index + 1}h` }));

  test('keeps its order on a key', async ({ server, client }) => {
    const limiter = limiterOn(client, { limits: slidingLog({ limit: 1, per: '1h' }) }, { clock: manualClock() });
    await limiter.setLimits('user', DEAR);
    const before = await scriptCalls(server);
    const decisions = await times(60, () => limiter.tryConsume('user'));
    expect(await scriptCalls(server)).toBeGreaterThan(before + 1);
    expect(decisions.map(({ remaining }) => remaining)).toEqual(decisions.map((_, index) => 999 - index));
  });

  test('goes ahead of all that has not been sent', async ({ client }) => {
    const limiter = limiterOn(client, { limits: hourly(5) });
    await times(64, (index) => limiter.setLimits(`dear${index}`, DEAR));
    const seen = tap(client);
    seen.isHolding = true;
    const calls = times(20_000, (index) => limiter.tryConsume(index < 64 ? `dear${index}` : index));
    await nextTurn();
    const inFlight = seen.sent.length;
    expect(inFlight * 64).toBeLessThan(20_000);
    await seen.sent[0].deliver();
    const { keys } = seen.sent[inFlight];
    expect(keys).toEqual(seen.sent[0].keys.slice(-keys.length));
    seen.letGo();
    expect(countAllowed(await calls)).toBe(20_000);
  });

  test('goes in the order of its batches, whichever comes back first', () => {
    const backlog = new Backlog();
    const take = () => {
      const batch = backlog.first;
      backlog.removeFirst();
      return batch;
    };
    for (let key = 0; key < 3 * 64; key++) backlog.add({ key, command: { weight: 1 } });
    const [first, second] = [take(), take()];
    for (const { operations, rank } of [second, first]) backlog.putBack(operations.slice(-2), rank);
    const again = take();
    backlog.putBack(again.operations.slice(1), again.rank);
    expect([take(), take(), take()].map(({ keys }) => keys[0])).toEqual([63, 126, 128]);
    expect(backlog.callCount).toBe(0);
  });
});

describe('lone calls', () => {
  async function oneATurn(limiter, count) {
    const calls = [];
    for (let key = 0; key < count; key++) {
      calls.push(limiter.tryConsume(key));
      await nextTurn();
      await nextTurn();
    }
    return calls;
  }

  test('are gathered while Redis is behind', async ({ client }) => {
    const limiter = limiterOn(client, { limits: hourly(5) });
    await limiter.tryConsume('warm');
    const startMs = performance.now();
    await limiter.tryConsume('warm');
    const roundTripMs = performance.now() - startMs;
    const seen = tap(client);
    seen.isHolding = true;
    const calls = await oneATurn(limiter, 2);
    await sleep(5 * roundTripMs + 5);
    calls.push(...(await oneATurn(limiter, 200)));
    // What has gathered is sent every 50 ms in any case.
    expect(seen.sent.length).toBeLessThan(100);
    seen.letGo();
    expect(countAllowed(await Promise.all(calls))).toBe(202);
  });

  test("are not gathered for a long link's jitter, but for replies that stay slow", () => {
    const flow = new Flow(500, 1, new Distance());
    const isBehindAfter = (tookMs, nowMs) => {
      flow.noteReply({ deliveredMs: nowMs - tookMs, load: 1, loadAhead: 1, allLoadAhead: 1 }, nowMs, false);
      return flow.isBehind(0);
    };
    const replies = [20, 45, 45, 20, 45, 45, 45, 45, 20];
    const isBehind = replies.map((tookMs, index) => isBehindAfter(tookMs, 100 + 20 * index));
    expect(isBehind).toEqual([false, false, false, false, false, false, false, true, false]);
  });

  test('go at once to a Redis that is only far away', async ({ proxy, connect }) => {
    const client = await connect('ioredis 6', proxy);
    const limiter = limiterOn(client, { limits: hourly(5) });
    proxy.replies.delayMs = 400;
    for (let call = 0; call < 2; call++) await limiter.tryConsume('warm');
    const { sent } = tap(client);
    const calls = await oneATurn(limiter, 20);
    expect(sent.map(({ keys }) => keys.length)).toEqual(Array(20).fill(1));
    await Promise.all(calls);
  });
});

test('permits on one key travel as one operation, and each corrects only its own charge', async ({
  server,
  client,
}) => {
  const limiter = limiterOn(client, { limits: hourly(1000) });
  await limiter.tryConsume('warm');
  const before = await scriptCalls(server);
  const permits = await times(256, () => limiter.tryAcquire('user', { cost: 2 }));
  expect(await scriptCalls(server)).toBe(before + 1);
  expect(permits.map(({ remaining }) => remaining)).toEqual(permits.map((_, index) => 998 - 2 * index));
  await Promise.all([permits[0].refund(), permits[100].settle(10), permits[255].settle(1)]);
  expect((await limiter.peek('user')).limits[0].used).toBe(512 - 2 + 8 - 1);
});

test('store.close() waits for earlier work only, while calls keep arriving', async ({ client }) => {
  const store = redisStore({ client, ...PATIENT });
  const limiter = createLimiter({ name: 'api', store, limits: hourly(5) });
  await limiter.tryConsume('warm');
  const seen = tap(client);
  seen.isHolding = true;
  const order = [];
  const earlier = limiter.tryConsume('earlier');
  const closing = store.close().then(() => order.push('closed'));
  await nextTurn();
  const later = limiter.tryConsume('later').then(() => order.push('later'));
  await until('both are sent', () => seen.sent.length === 2);
  expect(order).toEqual([]);
  await seen.sent[0].deliver();
  await closing;
  expect((await earlier).degraded).toBe(false);
  seen.letGo();
  await later;
  expect(order).toEqual(['closed', 'later']);
});
