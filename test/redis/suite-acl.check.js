import { readFileSync } from 'node:fs';
import { slidingLog } from 'headgate';
import { redisStore } from 'headgate/redis';
import { afterAll, beforeAll, expect } from 'vitest';
import { storeSuite } from '../suite/index.js';
import { clientNamed } from '../support/clients.js';
import { keysNamed, labelsOf } from '../support/listing.js';
import { startCluster, startRedis } from '../support/redis-server.js';
import { limitersOn, names, placesOf } from './cluster-harness.js';
import { countAllowed, freshPrefix, hourly, PATIENT, patiently, test, times } from './harness.js';

const USER = { username: 'headgate', password: 'your-password' };

let server;
let cluster;
let connection;

beforeAll(async () => {
  const docs = readFileSync(new URL('../../docs/redis.md', import.meta.url), 'utf8');
  [server, cluster] = await Promise.all([startRedis(), startCluster()]);
  for (const node of [server, ...cluster.nodes]) await node.command(.../^ACL SETUSER .*/m.exec(docs)[0].split(' '));
  connection = await clientNamed('node-redis 6').connect(server, USER);
});

afterAll(async () => {
  await connection?.close();
  await Promise.all([server?.stop(), cluster?.stop()]);
});

storeSuite('as the user that the docs give', (options) =>
  redisStore({ client: connection.client, prefix: `hg:${freshPrefix()}`, ...PATIENT, ...options }),
);

function asUser(name) {
  if (name.startsWith('io')) return { redisOptions: USER };
  if (name.startsWith('node-redis')) return { defaults: { ...USER, pingInterval: 20 } };
  return { credentials: USER, ...patiently(name) };
}

/** The commands and keys that any node has refused since this was last asked. */
async function takeRefusals() {
  const refused = new Set();
  for (const node of cluster.nodes) {
    for (const entry of await node.command('ACL', 'LOG', 100)) refused.add(entry[entry.indexOf('object') + 1]);
    await node.command('ACL', 'LOG', 'RESET');
  }
  return [...refused];
}

test.for(names)('%s, as that user, is refused nothing through a migration', async (name, { connect }) => {
  const client = await connect(name, cluster, asUser(name));
  const prefix = `hg:${freshPrefix()}`;
  const limits = { api: hourly(3), log: slidingLog({ limit: 3, per: '1h' }) };
  const { api, log } = limitersOn(client, limits, { prefix, shards: 1 });
  const round = async (keys) =>
    countAllowed(await times(keys * 2, (index) => (index % 2 ? api : log).tryConsume(index >> 1)));
  expect(await round(4)).toBe(8);

  const [{ record, node }] = await placesOf(cluster, prefix, 'api');
  expect(await node.command('CLIENT', 'LIST')).toContain('user=headgate');
  const migration = await cluster.beginMigration(await cluster.slotOf(record));
  try {
    await migration.moveMatching(`${prefix}:*[01]`);
    expect(await round(6)).toBe(12);
    expect(await labelsOf(api)).toEqual(keysNamed('', 6));
  } finally {
    await migration.finish();
  }
  // Only keys 4 and 5 have more than one call left.
  expect([await round(6), await round(6), await round(6)]).toEqual([12, 4, 0]);
  expect(await takeRefusals()).toEqual([]);
});
