import { createLimiter } from 'headgate';
import { instrument } from 'headgate/prometheus';
import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';
import { AggregatorRegistry, Registry } from 'prom-client';
import { expect, test } from 'vitest';

/** What a `node:cluster` worker sends to its primary after one call. */
async function reportOfWorker(store) {
  const registry = new Registry();
  const limiter = createLimiter({ name: 'api', limits: '9/hour', store });
  limiter.on('degraded', () => {});
  instrument(limiter, registry);
  await limiter.tryConsume('a');
  return JSON.parse(JSON.stringify(await registry.getMetricsAsJSON()));
}

function closedStore() {
  const client = new Redis({ lazyConnect: true });
  client.disconnect();
  return redisStore({ client });
}

test.each([
  [0, 0],
  [1, 1],
  [3, 1],
])('with %i of 4 workers degraded, the gauge of the cluster is %i, and their decisions add up', async (down, gauge) => {
  const stores = Array.from({ length: 4 }, (_, worker) => (worker < down ? closedStore() : undefined));
  const scrape = await AggregatorRegistry.aggregate(await Promise.all(stores.map(reportOfWorker))).metrics();
  expect(scrape).toContain(`headgate_degraded{limiter="api"} ${gauge}\n`);
  expect(scrape).toContain('headgate_decisions_total{limiter="api",tier="",outcome="allowed"} 4\n');
});
