import { tryAcquireAll, tryConsumeAll } from 'headgate';
import { afterAll, beforeAll, describe, expect } from 'vitest';
import { startCluster, startRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { limitersOn, names, placesOf } from './cluster-harness.js';
import { countAllowed, hourly, limiterOn, patiently, scriptCalls, test, times } from './harness.js';

let cluster;
beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster.stop());

const allScriptCalls = async () => (await Promise.all(cluster.nodes.map(scriptCalls))).reduce((a, b) => a + b);

test('keys spread over the nodes, whatever braces they hold, and batch per shard', async ({ connect }) => {
  const { prefix, api } = limitersOn(await connect('ioredis 6 Cluster', cluster), { api: hourly(5) });
  const round = () => times(320, (index) => api.tryConsume(`{same}${index}`));
  await round();
  const before = await allScriptCalls();
  expect(new Set((await round()).map(({ remaining }) => remaining))).toEqual(new Set([3]));
  expect((await allScriptCalls()) - before).toBeLessThanOrEqual(20);

  const places = await placesOf(cluster, prefix, 'api');
  expect(new Set(places.map(({ record }) => /\{.*?\}/.exec(record)[0])).size).toBe(16);
  for (const node of cluster.nodes) expect(places.filter((place) => place.node === node).length).toBeGreaterThan(70);
});

test.for(names.filter((name) => /^io|redis 6/.test(name)))('keyPrefix works on %s', async (name, { connect }) => {
  const client = await connect(name, cluster, { keyPrefix: 'app:' });
  const { prefix, api } = limitersOn(client, { api: hourly(1) });
  expect(countAllowed(await times(80, (index) => api.tryConsume(index % 40)))).toBe(40);
  expect(await placesOf(cluster, `app:${prefix}`, 'api')).toHaveLength(40);
  for (const node of cluster.nodes) expect(await node.command('KEYS', `${prefix}*`)).toEqual([]);
});

describe('a decision across shards', () => {
  const pair = (first, second, key) => [
    { limiter: first, key },
    { limiter: second, key: 'all' },
  ];

  test('gives back what it took when a later entry refuses', async ({ connect }) => {
    const { user, team } = limitersOn(await connect('node-redis 6 Cluster', cluster), {
      user: hourly(5),
      team: hourly(12),
    });
    const decisions = await times(30, (index) => tryConsumeAll(pair(user, team, index)));
    expect(countAllowed(decisions)).toBe(12);
    const left = await times(30, async (index) => (await user.peek(index)).remaining);
    expect(left).toEqual(decisions.map(({ allowed }) => (allowed ? 4 : 5)));
  });

  test('is refunded on every shard', async ({ connect }) => {
    const { user, team } = limitersOn(await connect('ioredis 6 Cluster', cluster), {
      user: hourly(5),
      team: hourly(50),
    });
    const permits = await times(20, (index) => tryAcquireAll(pair(user, team, index)));
    expect((await team.peek('all')).remaining).toBe(30);
    await Promise.all(permits.map((permit) => permit.refund()));
    expect((await team.peek('all')).remaining).toBe(50);
    expect(new Set(await times(20, async (index) => (await user.peek(index)).remaining))).toEqual(new Set([5]));
  });

  test('keeps a flooding user off the shared limit', async ({ connect }) => {
    const { user, all } = limitersOn(await connect('ioredis 6 Cluster', cluster), {
      user: hourly(10),
      all: hourly(60),
    });
    const [flood, others] = await Promise.all([
      times(500, () => tryConsumeAll(pair(user, all, 'flooder'))),
      times(50, (index) => tryConsumeAll(pair(user, all, index))),
    ]);
    expect([countAllowed(flood), countAllowed(others)]).toEqual([10, 50]);
  });

  test('is one script with shards: 1', async ({ connect }) => {
    const client = await connect('ioredis 6 Cluster', cluster);
    const { user, team } = limitersOn(client, { user: hourly(5), team: hourly(3) }, { shards: 1 });
    await user.tryConsume('warm');
    const before = await allScriptCalls();
    expect(countAllowed(await times(8, (index) => tryConsumeAll(pair(user, team, index))))).toBe(3);
    expect((await allScriptCalls()) - before).toBe(1);
  });
});

test('a plain client that is told CROSSSLOT batches per shard from then on', async ({ own, connect }) => {
  // One node with every slot is what a proxy in front of a sharded service looks like.
  const server = await own(startRedis({ config: 'cluster-enabled yes' }));
  await server.command('CLUSTER', 'ADDSLOTS', ...Array(16_384).keys());
  await until('the node serves', async () => /cluster_state:ok/.test(await server.command('CLUSTER', 'INFO')));

  for (const name of ['ioredis 6', 'node-redis 6', 'Glide', 'Upstash']) {
    const client = await connect(name, server, patiently(name));
    const limiter = limiterOn(client, { limits: hourly(3) }, { prefix: name });
    const decisions = await times(200, (index) => limiter.tryConsume(index % 40));
    expect(
      decisions.map(({ allowed }) => allowed),
      name,
    ).toEqual(decisions.map((_, index) => index < 120));

    await server.command('CONFIG', 'RESETSTAT');
    const joint = await tryConsumeAll(['a', 'b', 'c', 'd'].map((key) => ({ limiter, key })));
    expect(joint.remaining, name).toBe(2);
    expect(await server.command('INFO', 'errorstats'), name).not.toContain('CROSSSLOT');
  }
});
