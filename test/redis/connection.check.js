import { createHash, randomUUID } from 'node:crypto';
import { inspect } from 'node:util';
import { Redis as Upstash } from '@upstash/redis';
import { Decoder, Batch as GlideBatch } from '@valkey/valkey-glide';
import { Redis } from 'ioredis';
import { createClient, RESP_TYPES } from 'redis';
import { createClient as createClient4 } from 'redis4';
import { RESP_TYPES as RESP_TYPES_5 } from 'redis5';
import { describe, expect, onTestFinished, test } from 'vitest';
import { errorKind } from '../../src/stores/redis/client-errors.ts';
import { connectionTo } from '../../src/stores/redis/clients.ts';
import { clientNamed, clients } from '../support/clients.js';
import { serversByTopology } from './topologies.js';

const servers = serversByTopology();

async function open(form, options) {
  const { client, close } = await form.connect(servers[form.topology], options);
  onTestFinished(close);
  return connectionTo(client);
}

const sha1 = (script) => createHash('sha1').update(script).digest('hex');
const failureOf = (promise) =>
  promise.then(
    () => expect.fail('should reject'),
    (error) => error,
  );
const manyKeys = Array.from({ length: 30 }, (_, index) => `key${index}`);

const SAMPLE = 'return { 0, -1, 4503599627370495, "true", "null", "OK", "a12", KEYS[1], ARGV[1] }';
const sampleReply = (key) => [0, -1, 2 ** 52 - 1, 'true', 'null', 'OK', 'a12', key, 'word'];

async function expectSamples(connection, prefix = '') {
  const replies = await Promise.all(manyKeys.map((key) => connection.run('EVAL', SAMPLE, [key], ['word'])));
  expect(replies).toEqual(manyKeys.map((key) => sampleReply(prefix + key)));
  const again = await Promise.all(manyKeys.map((key) => connection.run('EVALSHA', sha1(SAMPLE), [key], ['word'])));
  expect(again).toEqual(replies);
}

describe.each(clients)('$name', (form) => {
  test('is recognised, and gives integers and text unchanged', async () => {
    const connection = await open(form);
    expect(connection.isCluster).toBe(form.topology === 'cluster');
    expect(connection.isReady()).toBe(true);
    await Promise.all(servers.cluster.nodes.map((node) => node.command('CONFIG', 'RESETSTAT')));
    await expectSamples(connection);
    for (const node of servers.cluster.nodes) expect(await node.command('INFO', 'errorstats')).not.toContain('MOVED');
  });

  if (form.name !== 'Upstash') {
    test('runs commands in the order given', async () => {
      const { run } = await open(form);
      const key = randomUUID();
      const turns = manyKeys.map(() => run('EVAL', 'return redis.call("INCR", KEYS[1])', [key], []));
      expect(await Promise.all(turns)).toEqual(manyKeys.map((_, index) => index + 1));
    });
  }

  test('has its errors understood, with no key in them', async () => {
    const connection = await open(form);
    const key = 'secret NOSCRIPT CROSSSLOT';
    const missing = await failureOf(connection.run('EVALSHA', sha1(randomUUID()), [key], ['secret']));
    const other = await failureOf(connection.run('EVAL', 'return { err = "OOM full" }', [key], ['secret']));
    expect([errorKind(missing), errorKind(other)]).toEqual(['no-script', 'other']);
    expect(other.message).toContain('full');
    expect(inspect([missing, other], { depth: 10 })).not.toContain('secret');
  });

  if (form.topology !== 'sentinel') {
    test('has CROSSSLOT understood', async () => {
      const { client, close } = await form.connect(servers.cluster);
      onTestFinished(close);
      const error = await failureOf(connectionTo(client).run('EVAL', 'return 1', ['b', 'c'], []));
      expect(errorKind(error)).toBe('cross-slot');
    });
  }
});

test.each(['ioredis 6', 'node-redis 6', 'node-redis 6 Cluster'])('%s has a migrating slot understood', async (name) => {
  const tag = `{${name}}`;
  const migration = await servers.cluster.beginMigration(await servers.cluster.slotOf(tag));
  onTestFinished(migration.finish);
  const { client, close } = await clientNamed(name).connect(migration.from);
  onTestFinished(close);
  await migration.from.command('CLUSTER', 'SETSLOT', await servers.cluster.slotOf(tag), 'STABLE');
  await migration.from.command('SET', `${tag}a`, 1);
  await migration.from.command('CLUSTER', 'SETSLOT', await servers.cluster.slotOf(tag), 'MIGRATING', migration.to.id);

  const { run } = connectionTo(client);
  const declared = await failureOf(run('EVAL', 'return 1', [`${tag}a`, `${tag}b`], []));
  const undeclared = await failureOf(run('EVAL', 'return redis.call("GET", ARGV[1])', [`${tag}a`], [`${tag}b`]));
  expect([errorKind(declared), errorKind(undeclared)]).toEqual(['try-again', 'try-again']);
});

test.each([undefined, null, 'text', 7, {}])('a rejection with %o is no known kind', (error) => {
  expect(errorKind(error)).toBe('other');
});

const asBuffers = (types) => ({
  commandOptions: { typeMapping: { [types.BLOB_STRING]: Buffer, [types.NUMBER]: String } },
});
const named = (pattern) => clients.filter(({ name }) => pattern.test(name));
const withOptions = (pattern, options) => named(pattern).map((form) => [form.name, options]);

test.each([
  ...withOptions(/^io(?!.*Cluster)/, { stringNumbers: true }),
  ...withOptions(/^io.*Cluster/, { redisOptions: { stringNumbers: true } }),
  ...withOptions(/^io/, { enableAutoPipelining: true }),
  ...withOptions(/^io/, { lazyConnect: true }),
  ...withOptions(/^node-redis 6/, asBuffers(RESP_TYPES)),
  ...withOptions(/^node-redis 5/, asBuffers(RESP_TYPES_5)),
  ...withOptions(/^node-redis 6$/, { RESP: 2 }),
  ...withOptions(/^node-redis 5$/, { RESP: 3 }),
  ...withOptions(/^Glide/, { defaultDecoder: Decoder.Bytes }),
  ['Upstash', { automaticDeserialization: false }],
  ['Upstash', { enableAutoPipelining: false }],
  ['Upstash', { responseEncoding: false }],
])('%s with %j gives the same replies', async (name, options) => {
  const connection = await open(clientNamed(name), options);
  expect(connection.isReady()).toBe(true);
  await expectSamples(connection);
});

test.each(named(/pool/))('$name is not made to grow', async (form) => {
  const { client, close } = await form.connect(servers.standalone);
  onTestFinished(close);
  await expectSamples(connectionTo(client));
  expect(client.totalClients).toBe(1);
});

test('a client leased from node-redis Sentinel works', async () => {
  const { client, close } = await clientNamed('node-redis 6 Sentinel').connect(servers.sentinel);
  onTestFinished(close);
  const lease = await client.acquire();
  await expectSamples(connectionTo(lease));
  await lease.release();
});

describe.each(named(/^io|^node-redis 6/))('keyPrefix on $name', (form) => {
  test('is applied once', async () => {
    await expectSamples(await open(form, { keyPrefix: 'app:' }), 'app:');
  });

  test('is refused when it holds braces', async () => {
    await expect(open(form, { keyPrefix: '{app}:' })).rejects.toMatchObject({
      code: 'INVALID_CONFIG',
      message: expect.stringMatching(/keyPrefix.*no braces/),
    });
  });
});

test.each(named(/^io|^node-redis/))('$name is not ready once closed', async (form) => {
  const { client, close } = await form.connect(servers[form.topology]);
  const connection = connectionTo(client);
  await close();
  await expect.poll(() => connection.isReady()).toBe(false);
});

test('run() rejects when the client throws', async () => {
  const { client, close } = await clientNamed('Glide').connect(servers.standalone);
  await close();
  await expect(connectionTo(client).run('EVAL', 'return 1', ['a'], [])).rejects.toThrow(/closed/);
});

const lazy = () => new Redis({ port: servers.standalone.port, lazyConnect: true });
const upstash = () => new Upstash({ url: servers.standalone.url.replace('redis', 'http'), token: 'hunter2' });

test.each([
  ['nothing', () => undefined, /Write redisStore/],
  ['null', () => null, /Write redisStore/],
  ['options', () => ({ host: 'localhost', password: 'hunter2' }), /Write redisStore/],
  ['a URL', () => 'redis://:hunter2@localhost', /new Redis\(url\)/],
  ['a promise', () => Promise.resolve(lazy()), /await it/],
  ['a class', () => Redis, /pass the client that it makes/],
  ['an ioredis pipeline', () => lazy().pipeline(), /pipeline/],
  ['a node-redis transaction', () => createClient().multi(), /transaction/],
  ['a node-redis 4 transaction', () => createClient4().multi(), /transaction/],
  ['a Glide batch', () => new GlideBatch(false), /pipeline/],
  ['an Upstash pipeline', () => upstash().pipeline(), /pipeline/],
  ['legacy()', () => createClient().legacy(), /legacy\(\)/],
  ['legacyMode', () => createClient4({ legacyMode: true }), /legacyMode/],
])('%s is refused with advice', (_, make, advice) => {
  const client = make();
  expect(() => connectionTo(client)).toThrow(
    expect.objectContaining({ code: 'INVALID_CONFIG', message: expect.stringMatching(advice) }),
  );
  expect(() => connectionTo(client)).not.toThrow(/hunter2/);
});
