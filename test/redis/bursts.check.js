// A long burst is no outage while Redis keeps answering. These take several seconds each, on the default timeout.
import { slidingLog } from 'headgate';
import { describe, expect } from 'vitest';
import { startCluster } from '../support/redis-server.js';
import { countAllowed, hourly, limiterOn, test, times, watch } from './harness.js';

const KEY_COUNT = 20_000;
const TEN_LOGS = Array.from({ length: 10 }, (_, index) => slidingLog({ limit: 1, per: `${index + 1}h` }));

async function burstOn(client, limits, storeOptions) {
  const limiter = limiterOn(client, { limits, onStoreError: 'local' }, { timeout: undefined, ...storeOptions });
  const { events } = watch(limiter);
  const decisions = await times(2 * KEY_COUNT, (index) => limiter.tryConsume(index % KEY_COUNT));
  return { allowed: countAllowed(decisions), degraded: decisions.filter(({ degraded }) => degraded).length, events };
}

const EXACT = { allowed: KEY_COUNT, degraded: 0, events: [] };

describe('20,000 keys, each called twice at once', { timeout: 180_000 }, () => {
  test.for(['ioredis 6', 'node-redis 6'])('on ten logs: %s', async (name, { server, connect }) => {
    expect(await burstOn(await connect(name, server), TEN_LOGS)).toEqual(EXACT);
  });

  test('on ten logs: Cluster', async ({ own, connect }) => {
    expect(await burstOn(await connect('ioredis 6 Cluster', await own(startCluster())), TEN_LOGS)).toEqual(EXACT);
  });

  test.for(['ioredis 6', 'node-redis 6'])('over a link of 250 KB/s: %s', async (name, { proxy, connect }) => {
    proxy.requests.bytesPerSecond = 250_000;
    proxy.replies.bytesPerSecond = 250_000;
    expect(await burstOn(await connect(name, proxy), '1/hour')).toEqual(EXACT);
  });

  test('over such a link, with a queue for each shard', async ({ proxy, connect }) => {
    proxy.requests.bytesPerSecond = 250_000;
    proxy.replies.bytesPerSecond = 250_000;
    expect(await burstOn(await connect('ioredis 6', proxy), '1/hour', { shardedProxy: true })).toEqual(EXACT);
  });
});

test('calls past a million waiting are turned away at once, and the rest are decided', async ({ client }) => {
  const limiter = limiterOn(client, { limits: hourly(2_000_000) });
  const { events } = watch(limiter);
  let last;
  for (let call = 0; call < 1_000_000; call++) last = limiter.tryConsume('user');
  const tooMany = limiter.tryConsume('user');
  await expect(Promise.race([tooMany, last])).rejects.toThrow(/1,000,000 calls are waiting/);
  expect((await last).remaining).toBe(1_000_000);
  expect((await limiter.tryConsume('user')).remaining).toBe(999_999);
  expect(events).toEqual([]);
});
