import { once } from 'node:events';
import { createRequire } from 'node:module';
import { redisStore } from 'headgate/redis';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { freshPrefix, PATIENT } from '../redis/harness.js';
import { storeSuite } from '../suite/index.js';
import { startCluster, startRedis } from '../support/redis-server.js';

const oldest = createRequire(new URL('oldest/', import.meta.url));
const ignore = () => {};
const servers = {};

beforeAll(async () => {
  [servers.plain, servers.Cluster] = await Promise.all([startRedis(), startCluster()]);
});
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

const ioredis =
  (packageName) =>
  async (form, { host, port }) => {
    const Redis = oldest(packageName);
    const client = form === 'Cluster' ? new Redis.Cluster([{ host, port }]) : new Redis({ host, port });
    await once(client.on('error', ignore), 'ready');
    return client;
  };

const nodeRedis =
  (packageName) =>
  async (form, { url }) => {
    const { createClient, createCluster } = oldest(packageName);
    const client = form === 'Cluster' ? createCluster({ rootNodes: [{ url }] }) : createClient({ url });
    await client.on('error', ignore).connect();
    return client;
  };

describe.each([
  // Older than we support, but nothing at set-up tells it from 5.
  ['ioredis 4.28', 'plain', ioredis('ioredis4')],
  ['ioredis 5.0', 'plain', ioredis('ioredis')],
  ['ioredis 5.0', 'Cluster', ioredis('ioredis')],
  ['node-redis 4.0', 'plain', nodeRedis('redis')],
  ['node-redis 4.0', 'Cluster', nodeRedis('redis')],
  // The last whose Cluster client has no isOpen.
  ['node-redis 4.5', 'Cluster', nodeRedis('redis45')],
])('%s, %s', (_name, form, connect) => {
  let client;
  beforeAll(async () => {
    client = await connect(form, servers[form]);
  });
  afterAll(() => client?.disconnect());

  const makeStore = (options) => redisStore({ client, prefix: freshPrefix(), ...PATIENT, ...options });
  storeSuite('store suite', makeStore, { isCluster: form === 'Cluster' });
});

test('a client of node-redis 3 is refused at set-up, with advice', () => {
  const client = oldest('redis3').createClient(servers.plain.url).on('error', ignore);
  onTestFinished(() => client.end(true));
  expect(() => redisStore({ client })).toThrow(
    expect.objectContaining({ code: 'INVALID_CONFIG', message: expect.stringMatching(/node-redis 3 or older: /) }),
  );
});
