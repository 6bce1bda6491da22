import { concurrency, createLimiter, tryConsumeAll } from 'headgate';
import { redisStore } from 'headgate/redis';
import { afterAll, beforeAll, expect } from 'vitest';
import { startCluster } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { names, placesOf } from './cluster-harness.js';
import { freshPrefix, hourly, Ledger, test, times, untilOnRedis, watch } from './harness.js';

let cluster;
beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster.stop());

test.for(['freeze', 'kill'])('with one node down (%s), the others still decide', async (fault, { connect }) => {
  const [, , down] = cluster.nodes;
  const setUps = [];
  for (const name of names) {
    const prefix = freshPrefix();
    const ledger = new Ledger(await connect(name, cluster), { prefix, timeout: 1000 });
    await times(24, (key) => untilOnRedis(ledger.limiter, key));
    setUps.push({ name, ledger, places: await placesOf(cluster, prefix, 'api') });
  }

  await down[fault]();
  const lost = await Promise.all(
    setUps.map(async ({ name, ledger, places }) => {
      const round = () => Promise.all(places.map(({ key }) => ledger.call(key)));
      const isDown = places.map(({ node }) => node === down);
      const calls = await round();
      await expect.poll(async () => (await round()).map(({ degraded }) => degraded), { message: name }).toEqual(isDown);
      return calls.filter((_, index) => isDown[index]);
    }),
  ).finally(async () => {
    await setUps[0].ledger.outwaitDeadlines();
    await (fault === 'kill' ? down.restart() : down.thaw());
  });

  await Promise.all(
    setUps.map(async ({ name, ledger }, index) => {
      await times(24, (key) => untilOnRedis(ledger.limiter, key));
      expect(new Set(await ledger.charges(lost[index])), name).toEqual(new Set([0]));
      expect(ledger.seen.events.at(-1), name).toBe('recovered');
    }),
  );
});

test('a shadow entry on a node that is down does not refuse the rest', async ({ connect }) => {
  const prefix = freshPrefix();
  const store = redisStore({ client: await connect(names[0], cluster), prefix, timeout: 1000 });
  const real = createLimiter({ name: 'real', store, limits: '100/hour', onStoreError: 'deny' });
  const shadow = createLimiter({ name: 'trial', store, limits: '1/hour', shadow: true });
  await times(24, (key) => untilOnRedis(real, key));
  const places = await placesOf(cluster, prefix, 'real');
  const [, , down] = cluster.nodes;
  const entries = [
    { limiter: real, key: places.find(({ node }) => node !== down).key },
    { limiter: shadow, key: places.find(({ node }) => node === down).key },
  ];
  await down.freeze();
  const decision = await tryConsumeAll(entries).finally(() => down.thaw());
  expect(decision).toMatchObject({ allowed: true, degraded: false, granted: 1 });
});

test('corrections wait for a node that is down, and count once', async ({ connect }) => {
  const prefix = freshPrefix();
  const store = redisStore({ client: await connect(names[0], cluster), prefix, timeout: 1000 });
  const limits = { tokens: hourly(1000), places: concurrency({ limit: 1, lease: '10m' }) };
  const limiter = createLimiter({ name: 'api', store, limits });
  watch(limiter);
  const untilAllAnswer = () =>
    times(24, (key) => until('its node answers', async () => !(await limiter.peek(key)).degraded));
  await untilAllAnswer();
  const permits = await times(24, (key) => limiter.tryAcquire(key));
  const [, , down] = cluster.nodes;
  expect((await placesOf(cluster, prefix, 'api')).some(({ node }) => node === down)).toBe(true);
  await down.freeze();
  await Promise.all(permits.map((permit) => permit.settle(300))).finally(() => down.thaw());
  await untilAllAnswer();
  await store.close();
  const used = await times(24, async (key) => (await limiter.peek(key)).limits.map(({ used }) => used));
  expect(used).toEqual(Array(24).fill([300, 0]));
});
