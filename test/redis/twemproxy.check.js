import { readFileSync } from 'node:fs';
import { redisStore } from 'headgate/redis';
import { afterAll, beforeAll, expect, onTestFinished, vi } from 'vitest';
import { storeSuite } from '../suite/index.js';
import { clientNamed } from '../support/clients.js';
import { startRedis } from '../support/redis-server.js';
import { startTwemproxy } from '../support/twemproxy.js';
import { countAllowed, freshPrefix, hourly, limiterOn, PATIENT, test, times } from './harness.js';

const docs = readFileSync(new URL('../../docs/redis.md', import.meta.url), 'utf8');
const POOL = /^redis: true$[^`]*/m.exec(docs)[0].trim().split('\n');

const IOREDIS = { enableReadyCheck: false, disableClientInfo: true };
const OPTIONS = {
  'ioredis 6': { ...IOREDIS, protocol: 2 },
  'ioredis 5': IOREDIS,
  iovalkey: IOREDIS,
  'node-redis 6': { disableClientInfo: true, RESP: 2 },
  'node-redis 5': { disableClientInfo: true },
  'node-redis 4': { disableClientInfo: true },
};

let servers;
let twemproxy;
let shared;
beforeAll(async () => {
  servers = await times(3, () => startRedis());
  twemproxy = await startTwemproxy(servers, POOL);
  shared = await clientNamed('ioredis 6').connect(twemproxy, OPTIONS['ioredis 6']);
});
afterAll(async () => {
  await shared?.close();
  await Promise.all([twemproxy, ...servers].map((server) => server?.stop()));
});

const keysOnEach = (pattern) => Promise.all(servers.map((server) => server.command('KEYS', pattern)));

function spyOnWarnings() {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  return warn;
}

test.for(Object.keys(OPTIONS))('%s: keys spread, and limits hold across stores', async (name, { connect }) => {
  const client = await connect(name, twemproxy, OPTIONS[name]);
  const warn = spyOnWarnings();
  const prefix = freshPrefix();
  const limiters = await times(8, () => limiterOn(client, { limits: hourly(10) }, { prefix, shardedProxy: true }));
  const burst = () => times(8 * 100, (index) => limiters[index % 8].tryConsume(index >> 3));
  expect([countAllowed(await burst()), countAllowed(await burst())]).toEqual([800, 200]);

  const records = await keysOnEach(`${prefix}:*}:api:*`);
  expect(records.flat()).toHaveLength(100);
  for (const onServer of records) expect(onServer.length).toBeGreaterThan(15);
  // Each store has checked the proxy once, with a counter that expires.
  const counters = (await keysOnEach(`${prefix}:*check*`)).flat();
  expect(await Promise.all(counters.map((key) => client.get(key)))).toEqual(Array(8).fill('24'));
  expect(await client.ttl(counters[0])).toBeGreaterThan(0);
  expect(warn).not.toHaveBeenCalled();
});

test('without the option, limits hold on one server', async () => {
  const prefix = freshPrefix();
  const limiter = limiterOn(shared.client, { limits: hourly(2) }, { prefix });
  expect(countAllowed(await times(300, (index) => limiter.tryConsume(index % 100)))).toBe(200);
  expect((await keysOnEach(`${prefix}:*}:api:*`)).map((keys) => keys.length).sort()).toEqual([0, 0, 100]);
});

test('a pool with no hash_tag gets one warning that says what to write', async ({ own, connect }) => {
  const settings = POOL.filter((line) => !line.startsWith('hash_tag'));
  const client = await connect('ioredis 5', await own(startTwemproxy(servers, settings)), IOREDIS);
  const warn = spyOnWarnings();
  const limiter = limiterOn(client, { limits: hourly(10) }, { prefix: freshPrefix(), shardedProxy: true });
  for (let call = 0; call < 5; call++) await limiter.tryConsume('user');
  expect(warn.mock.calls).toEqual([[expect.stringContaining('write hash_tag: "{}"')]]);
});

storeSuite(
  'behind twemproxy',
  (options) => redisStore({ client: shared.client, prefix: freshPrefix(), shardedProxy: true, ...PATIENT, ...options }),
  { isCluster: true },
);
