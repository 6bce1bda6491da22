import { setTimeout as sleep } from 'node:timers/promises';
import { redisStore } from 'headgate/redis';
import { Redis } from 'ioredis';
import { createClient } from 'redis';
import { describe, expect } from 'vitest';
import { startRedis } from '../support/redis-server.js';
import { Ledger, limiterOn, PATIENT, scriptCalls, test, times, untilOnRedis } from './harness.js';

const ignore = () => {};

// As an application makes them: nobody waits for the connection.
const unawaited = {
  ioredis({ url }, options) {
    const client = new Redis(url, options).on('error', ignore);
    return { client, close: () => client.disconnect() };
  },
  'lazy ioredis': (server, options) => unawaited.ioredis(server, { ...options, lazyConnect: true }),
  'node-redis'({ url }, options) {
    const client = createClient({ url, ...options }).on('error', ignore);
    client.connect().catch(ignore);
    return { client, close: () => client.destroy() };
  },
};

describe.concurrent.each(Object.keys(unawaited))('%s', (name) => {
  test('a call made while the client first connects is decided by Redis', async ({ server, own, expect }) => {
    const { client, close } = unawaited[name](server);
    own({ close });
    const ledger = new Ledger(client, PATIENT);
    expect((await times(3, () => ledger.call())).map((call) => call.degraded)).toEqual([false, false, false]);
    expect(ledger.seen.events).toEqual([]);
  });

  test('Redis is down at start-up, and comes up later', async ({ server, own, expect }) => {
    await server.kill();
    const ledger = new Ledger((await own(unawaited[name](server))).client);
    const call = await ledger.call();
    expect(call).toMatchObject({ allowed: true, degraded: true });
    await ledger.outwaitDeadlines();

    await server.restart();
    await untilOnRedis(ledger.limiter);
    expect(await ledger.charges([call])).toEqual([0]);
  });

  test('the password is wrong, and then right', async ({ own, expect }) => {
    const server = await own(startRedis({ password: 'old' }));
    const ledger = new Ledger((await own(unawaited[name](server, { password: 'new' }))).client, { timeout: 2000 });
    expect(await ledger.call()).toMatchObject({ allowed: true, degraded: true });
    expect(ledger.seen.errors).toMatchObject([{ code: 'STORE_ERROR' }]);

    await server.command('CONFIG', 'SET', 'requirepass', 'new');
    await untilOnRedis(ledger.limiter);
    expect(await ledger.mischarged()).toEqual([]);
  });
});

test('making a store and a limiter does no I/O', async ({ server, client, own }) => {
  const lazy = (await own(unawaited['lazy ioredis'](server))).client;
  limiterOn(lazy, { limits: '1/s' });
  limiterOn(client, { limits: '1/s' });
  await sleep(20);
  await client.ping();
  expect(lazy.status).toBe('wait');
  expect(await scriptCalls(server)).toBe(0);
  expect(await server.command('INFO', 'commandstats')).not.toMatch(/cmdstat_(script|time)/);
});

test.for([
  [{ client: undefined }, /client/],
  [{ client: 'redis://localhost' }, /new Redis\(url\)/],
  [{ prefix: '{app}' }, /prefix/],
  [{ prefix: 7 }, /prefix/],
  [{ timeout: 0 }, /timeout/],
  [{ timeout: 'soon' }, /timeout/],
  [{ timeout: Number.POSITIVE_INFINITY }, /timeout/],
  [{ instances: 0 }, /instances/],
  [{ instances: 1.5 }, /instances/],
  [{ shards: 0 }, /shards/],
  [{ shards: 20_000 }, /shards/],
  [{ shardedProxy: 'twemproxy' }, /shardedProxy/],
  [{ clock: Date.now }, /clock/],
  [{ keySecret: '' }, /keySecret/],
  [{ keySecret: 123_456 }, /^(?!.*123,?456).*keySecret/],
  [{ denyCache: 'yes' }, /denyCache/],
  [{ keyPrefix: 'app' }, /prefix/],
])('redisStore refuses %o', ([options, advice]) => {
  const client = createClient();
  expect(() => redisStore({ client, ...options })).toThrow(
    expect.objectContaining({ code: 'INVALID_CONFIG', message: expect.stringMatching(advice) }),
  );
});
