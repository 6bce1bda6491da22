import { afterAll, beforeAll, expect } from 'vitest';
import { startCluster } from '../support/redis-server.js';
import { names, placesOf } from './cluster-harness.js';
import { freshPrefix, Ledger, test, times, untilOnRedis } from './harness.js';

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
