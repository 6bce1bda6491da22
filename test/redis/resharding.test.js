import { slidingLog, tryConsumeAll } from 'headgate';
import { afterAll, beforeAll, describe, expect } from 'vitest';
import { startCluster } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { limitersOn, names, placesOf } from './cluster-harness.js';
import { countAllowed, hourly, keepCalling, patiently, sendingTwice, test, times } from './harness.js';

let cluster;
beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster.stop());

const RESENDING = 'a client that sends everything twice';

describe.each([...names, RESENDING])('%s', (name) => {
  const clientFrom = async (connect) =>
    name === RESENDING
      ? sendingTwice(await connect('ioredis 6 Cluster', cluster))
      : connect(name, cluster, patiently(name));

  test('is decided by Redis while a slot is held in mid-migration', async ({ connect }) => {
    const client = await clientFrom(connect);
    const limits = { api: hourly(4), log: slidingLog({ limit: 4, per: '1h' }) };
    const { prefix, api, log } = limitersOn(client, limits, { shards: 1 });
    const round = async (keys) =>
      countAllowed(await times(keys * 2, (index) => (index % 2 ? api : log).tryConsume(index >> 1)));
    expect(await round(6)).toBe(12);

    const [{ record }] = await placesOf(cluster, prefix, 'api');
    const migration = await cluster.beginMigration(await cluster.slotOf(record));
    try {
      expect(await round(8)).toBe(16);
      await migration.moveMatching(`${prefix}:*[0-2]`);
      expect(await round(8)).toBe(16);
      const joint = await tryConsumeAll([1, 4].map((key) => ({ limiter: api, key })));
      expect(joint).toMatchObject({ allowed: true, remaining: 0 });
    } finally {
      await migration.finish();
    }
    // Keys 6 and 7 have two calls left, keys 1 and 4 of `api` none, and the rest one.
    expect([await round(8), await round(8), await round(8)]).toEqual([14, 4, 0]);
  });

  test('stays exact while slots move under load', async ({ connect }) => {
    const client = await clientFrom(connect);
    const { prefix, user, team } = limitersOn(client, { user: hourly(1e6), team: hourly(1e6) }, { shards: 3 });
    const call = (key) =>
      tryConsumeAll([user, team].map((limiter) => ({ limiter, key: limiter === team ? 'all' : key })));
    await times(12, call);
    const slots = new Set();
    for (const { record } of await placesOf(cluster, prefix, 'user')) slots.add(await cluster.slotOf(record));

    const load = keepCalling(() => times(12, call));
    for (const slot of slots) {
      const migration = await cluster.beginMigration(slot);
      await migration.moveKeys(2);
      const rounds = load.results.length;
      await until('more calls have been made', () => load.results.length > rounds + 1).finally(migration.finish);
    }
    const calls = 12 + countAllowed(await load.stop());
    expect(calls).toBe(12 * (1 + load.results.length));
    expect((await team.peek('all')).limits[0].used).toBe(calls);
    for (let key = 0; key < 12; key++) expect((await user.peek(key)).limits[0].used).toBe(calls / 12);
  });
});
