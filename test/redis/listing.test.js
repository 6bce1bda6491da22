import { addressKey, createLimiter, tryConsumeAll } from 'headgate';
import { redisStore } from 'headgate/redis';
import { afterAll, beforeAll, expect, onTestFinished, vi } from 'vitest';
import { clients } from '../support/clients.js';
import { collect, keysNamed, labelsOf } from '../support/listing.js';
import { startCluster, startRedis } from '../support/redis-server.js';
import { placesOf } from './cluster-harness.js';
import { freshPrefix, hourly, limiterOn, PATIENT, patiently, recordKeys, test, writes } from './harness.js';

const servers = {};
beforeAll(async () => {
  [servers.standalone, servers.cluster] = await Promise.all([startRedis(), startCluster()]);
});
afterAll(() => Promise.all(Object.values(servers).map((server) => server.stop())));

/** More than one step of a scan takes. */
const MANY = keysNamed('user', 1500);
const FEW = keysNamed('user', 60);

async function filled(client, keys, storeOptions) {
  const limiter = limiterOn(client, { limits: hourly(5) }, { prefix: freshPrefix(), ...storeOptions });
  await Promise.all(keys.map((key) => limiter.tryConsume(key)));
  return limiter;
}

/** The sorted labels of a listing that `interrupt` is run in, after its first key. */
async function labelsAround(limiter, interrupt) {
  const labels = [];
  for await (const { label } of limiter.list()) if (labels.push(label) === 1) await interrupt(label);
  return labels.sort();
}

const withKeyPrefix = clients.filter(({ name, topology }) => /^io|redis 6/.test(name) && topology !== 'sentinel');

test.for(withKeyPrefix)('$name lists under a keyPrefix of its own', async ({ name, topology }, { connect }) => {
  const prefix = freshPrefix();
  const under = async (keyPrefix, keys) =>
    filled(await connect(name, servers[topology], { keyPrefix }), keys, { prefix });
  const [own, other] = await Promise.all([under('a*:', FEW), under('ab:', ['other'])]);
  expect([await labelsOf(own), await labelsOf(other)]).toEqual([FEW, ['other']]);
});

test.for(['ioredis 6', 'Glide Cluster', 'Upstash'])('%s takes a prefix as text', async (name, { connect }) => {
  const client = await connect(name, servers[/Cluster/.test(name) ? 'cluster' : 'standalone'], patiently(name));
  const start = freshPrefix();
  const ends = ['', 'a', '*', '?', '[a]', '[', '\\', '\\a', ':', '%1 é😀'];
  const limiters = await Promise.all(ends.map((end) => filled(client, [`k${end}`], { prefix: start + end })));
  expect(await Promise.all(limiters.map((limiter) => labelsOf(limiter)))).toEqual(ends.map((end) => [`k${end}`]));
});

test.for([
  ['ioredis 6', 'standalone'],
  ['node-redis 6 Cluster', 'cluster'],
])('with keySecret on %s, a listed key works in every method', async ([name, topology], { connect }) => {
  const client = await connect(name, servers[topology]);
  const options = { prefix: freshPrefix(), keySecret: 'a secret of some length', denyCache: true };
  const keys = ['ann@example.com', addressKey('192.0.2.1'), ['ann@example.com', addressKey('2001:db8::1')]];
  const limiter = await filled(client, keys, options);
  await filled(client, ['written with no secret'], { prefix: options.prefix });
  const listed = await collect(limiter.list());
  expect(listed.map(({ label }) => label)).toEqual(keys.map(() => expect.stringMatching(/^#[0-9a-f]{40}$/)));

  const onListed = (act) => Promise.all(listed.map(({ key }) => act(key)));
  const expectAll = async (expected) =>
    expect(await Promise.all(keys.map((key) => limiter.inspect(key)))).toMatchObject(keys.map(() => expected));
  await onListed((key) => limiter.tryConsume(key));
  await onListed(async (key) => (await limiter.acquire(key)).settle(2));
  await onListed((key) => limiter.setLimits(key, hourly(9)));
  await onListed((key) => limiter.block(key, Infinity));
  await expectAll({ limits: [{ used: 4, limit: 9 }], blockedForMs: Infinity });
  expect(await onListed((key) => limiter.inspect(key))).toMatchObject(listed.map(({ key, label }) => ({ key, label })));

  expect((await limiter.tryConsume(keys[0])).reason).toBe('blocked');
  await onListed((key) => limiter.unblock(key));
  expect((await limiter.tryConsume(keys[0])).allowed).toBe(true);
  await onListed((key) => Promise.all([limiter.reset(key), limiter.clearLimits(key)]));
  await expectAll({ limits: [{ used: 0, limit: 5 }], storedLimits: undefined });

  // A label, or a key that has been through JSON, may come from anyone, and names no record.
  await limiter.block(listed[0].label, '1h');
  expect((await limiter.inspect(listed[0].key)).blockedForMs).toBe(0);
  for (const key of [JSON.parse(JSON.stringify(listed[0].key)), ['a', listed[0].key]]) {
    await expect(limiter.inspect(key)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  }
});

test('a key and its digest are one key in a joint decision', async ({ connect }) => {
  const long = 'x'.repeat(200);
  const store = redisStore({
    client: await connect('ioredis 6', servers.standalone),
    prefix: freshPrefix(),
    ...PATIENT,
  });
  const [limiter, shadow] = [false, true].map((isShadow) =>
    createLimiter({ name: 'api', store, limits: hourly(4), shadow: isShadow }),
  );
  await limiter.tryConsume(long);
  const [{ key }] = await collect(limiter.list());
  const jointly = (second, cost) =>
    tryConsumeAll([
      { limiter, key: long, cost },
      { limiter: second, key, cost },
    ]);
  expect([(await jointly(limiter, 2)).allowed, (await jointly(shadow, 1)).allowed]).toEqual([false, true]);
  expect((await limiter.inspect(long)).limits).toMatchObject([{ used: 2 }]);
});

test('writes nothing, and lists the rest beside damaged and newer records', async ({ server, client }) => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const limiter = await filled(client, ['damaged', 'list', 'newer', ...FEW]);
  const [damaged, list, newer] = await Promise.all(
    ['damaged', 'list', 'newer'].map(async (key) => (await recordKeys(server)).find((name) => name.endsWith(key))),
  );
  const FORMAT_VERSION_AT = 7;
  await client.setrange(newer, FORMAT_VERSION_AT, '\x02');
  await client.set(damaged, 'not a record');
  await client.multi().del(list).rpush(list, 'item').exec();
  await client.set(Buffer.concat([Buffer.from(damaged), Buffer.from([0xff])]), 'a name that is not UTF-8');

  const writesBefore = await writes(server);
  expect(await labelsOf(limiter)).toEqual(FEW);
  expect(warn.mock.calls).toEqual([[expect.stringMatching(/later release.*leaves that key out/)]]);
  await expect(limiter.inspect('newer')).rejects.toMatchObject({ code: 'STORE_ERROR' });
  expect((await limiter.inspect('damaged')).limits).toMatchObject([{ used: 0 }]);
  expect(await writes(server)).toBe(writesBefore);
});

// With many keys the next thing asked is about a key, and with few among many others it is a step of the scan.
test.for([
  ['kill', MANY],
  ['freeze', MANY],
  ['kill', FEW],
  ['freeze', FEW],
])('an outage on the way is an error, whatever the policy: %s, case %#', async ([fault, keys], { server, client }) => {
  await filled(client, MANY);
  const prefix = freshPrefix();
  await filled(client, keys, { prefix });
  const limiter = limiterOn(client, { limits: hourly(5), onStoreError: 'allow' }, { prefix, timeout: 400 });
  const outage = { code: 'STORE_ERROR' };
  const interrupt = vi.fn(() => server[fault]());
  await expect(labelsAround(limiter, interrupt)).rejects.toMatchObject(outage);
  expect(interrupt).toHaveBeenCalled();
  await Promise.all(
    [limiter.inspect('user1'), labelsOf(limiter)].map((asked) => expect(asked).rejects.toMatchObject(outage)),
  );
});

test('a Cluster with a node down gives an error, not the keys of the others', async ({ connect }) => {
  const client = await connect('ioredis 6 Cluster', servers.cluster);
  const prefix = freshPrefix();
  await filled(client, FEW, { prefix });
  servers.cluster.nodes[2].freeze();
  try {
    const limiter = limiterOn(client, { limits: hourly(5) }, { prefix, timeout: 200 });
    await expect(labelsOf(limiter)).rejects.toMatchObject({ code: 'STORE_ERROR' });
  } finally {
    servers.cluster.nodes[2].thaw();
  }
});

/** Starts to migrate the slot of one of the limiter's keys. */
async function beginMigrationOf(prefix, key) {
  const { cluster } = servers;
  const { record } = (await placesOf(cluster, prefix, 'api')).find((place) => place.key === key);
  const migration = await cluster.beginMigration(await cluster.slotOf(record));
  const moveSome = () => migration.moveMatching(`${record.slice(0, record.indexOf('}'))}}:api:*[1-5]`);
  return { moveSome, finish: migration.finish };
}

test.for([1, 16])('with %i shards, lists all while a slot is half migrated', async (shards, { connect }) => {
  const prefix = freshPrefix();
  const limiter = await filled(await connect('ioredis 6 Cluster', servers.cluster), MANY, { prefix, shards });
  const migration = await beginMigrationOf(prefix, 'user1');
  try {
    expect(await labelsAround(limiter, migration.moveSome)).toEqual(MANY);
  } finally {
    await migration.finish();
  }
});

test.for(['moveSome', 'finish'])('lists all when a migration begins on the way: %s', async (step, { connect }) => {
  const prefix = freshPrefix();
  const limiter = await filled(await connect('node-redis 6 Cluster', servers.cluster), MANY, { prefix, shards: 1 });
  let migration;
  try {
    const labels = await labelsAround(limiter, async (key) => {
      migration = await beginMigrationOf(prefix, key);
      await migration[step]();
    });
    expect(labels).toEqual(MANY);
  } finally {
    if (step !== 'finish') await migration?.finish();
  }
});

test('a user who may not run INFO lists a Cluster, and is told if a migration hides keys', async ({ connect }) => {
  const rights = ['on', '>password', '~*', '+@all', '-info'];
  for (const node of servers.cluster.nodes) await node.command('ACL', 'SETUSER', 'no-info', ...rights);
  const defaults = { username: 'no-info', password: 'password' };
  const client = await connect('node-redis 6 Cluster', servers.cluster, { defaults });
  const prefix = freshPrefix();
  const limiter = await filled(client, FEW, { prefix });
  expect(await labelsOf(limiter)).toEqual(FEW);

  const migration = await beginMigrationOf(prefix, 'user1');
  try {
    await expect(labelsOf(limiter)).rejects.toThrow('when the resharding is over');
  } finally {
    await migration.finish();
  }
});
