import { setTimeout as sleep } from 'node:timers/promises';
import { describe } from 'vitest';
import { connectionTo } from '../../src/stores/redis/clients.ts';
import { clientNamed, clients } from '../support/clients.js';
import { countAllowed, freshPrefix, hourly, Ledger, limiterOn, PATIENT, test, times, untilOnRedis } from './harness.js';
import { serversByTopology } from './topologies.js';

const servers = serversByTopology();

const NO_QUEUE = { enableOfflineQueue: false };
const DISABLED = { disableOfflineQueue: true };
const withOptions = (pattern, options) =>
  clients.filter(({ name }) => pattern.test(name)).map(({ name }) => [name, options]);

/** As an application makes one: nobody waits for the connection. */
async function coldClient(own, name, server, options) {
  const { client } = await own(clientNamed(name).create(server, options));
  if (name.startsWith('node-redis')) client.connect().catch(() => {});
  return client;
}

test.for([
  ...withOptions(/^io/, NO_QUEUE),
  ...withOptions(/^io/, { ...NO_QUEUE, lazyConnect: true }),
  ...withOptions(/^io/, { ...NO_QUEUE, enableAutoPipelining: true }),
  ...withOptions(/^node-redis \d( pool)?$/, DISABLED),
  ...withOptions(/^node-redis.*Cluster/, {}),
  ...withOptions(/^node-redis.*Cluster/, { defaults: DISABLED }),
  ...withOptions(/^node-redis.*Cluster/, { defaults: DISABLED, minimizeConnections: true }),
  ...withOptions(/^node-redis.*Sentinel/, { nodeClientOptions: DISABLED }),
])('%s with %j, asked at once, refuses keys that are spent', async ([name, options], { own, connect, expect }) => {
  const server = servers[clientNamed(name).topology];
  const prefix = freshPrefix();
  const callAll = (client) => {
    const limiter = limiterOn(client, { limits: hourly(1) }, { prefix });
    return times(40, (key) => limiter.tryConsume(key));
  };
  expect(countAllowed(await callAll(await connect(name, server)))).toBe(40);
  expect(countAllowed(await callAll(await coldClient(own, name, server, options)))).toBe(0);
});

describe.concurrent.for([
  ['ioredis 6', NO_QUEUE],
  ['iovalkey', { ...NO_QUEUE, lazyConnect: true }],
  ['node-redis 6', DISABLED],
])('%s with %j', ([name, options]) => {
  test('waits no longer than the timeout, and charges nothing later', async ({ own, proxy, expect }) => {
    proxy.replies.hold();
    const ledger = new Ledger(await coldClient(own, name, proxy, options), { timeout: 200 });
    const call = await ledger.call();
    expect(call.degraded).toBe(true);
    expect(ledger.seen.errors[0].message).toContain('within 200 ms; the client is not connected');
    proxy.replies.release();
    await untilOnRedis(ledger.limiter);
    expect(await ledger.charges([call])).toEqual([0]);
  });

  test('keeps held commands in order, and drops those that nobody waits for', async ({ own, proxy, expect }) => {
    proxy.replies.hold();
    const client = await coldClient(own, name, proxy, options);
    const { run } = connectionTo(client);
    const count = (caller = { isOver: false }) => run('EVAL', 'return redis.call("INCR", KEYS[1])', ['n'], [], caller);
    const impatient = { isOver: false };
    const [first, dropped, second] = [count(), count(impatient), count()];
    impatient.isOver = true;
    await expect(dropped).rejects.toThrow('not connected');
    const third = new Promise((resolve) => client.once('ready', () => resolve(count())));
    proxy.replies.release();
    expect(await Promise.all([first, second, third])).toEqual([1, 2, 3]);
  });

  test('stops waiting when the client is closed', async ({ proxy, expect }) => {
    proxy.replies.hold();
    const { client, close } = await clientNamed(name).create(proxy, options);
    if (name.startsWith('node-redis')) client.connect().catch(() => {});
    const call = limiterOn(client, { limits: hourly(1) }).tryConsume('user');
    await expect.poll(() => proxy.replies.waiting).toBeGreaterThan(0);
    await close();
    await expect(call).rejects.toThrow(/closed|writeable/);
  });

  test('does not wait for a later connection', async ({ own, server, expect }) => {
    const client = await coldClient(own, name, server, options);
    const limiter = limiterOn(client, { limits: hourly(9) }, PATIENT);
    await limiter.tryConsume('user');
    const isLost = new Promise((resolve) => client.once('reconnecting', resolve));
    await server.kill();
    await isLost;
    await expect(limiter.tryConsume('user')).rejects.toThrow(/offline|writeable/);
  });
});

test('a wait that was given up leaves no listener, and looks at the client no more', async ({ own, proxy, expect }) => {
  proxy.replies.hold();
  const client = await coldClient(own, 'node-redis 6', proxy, DISABLED);
  const listeners = () => client.eventNames().map((event) => [event, client.listenerCount(event)]);
  const before = listeners();
  expect((await new Ledger(client, { timeout: 20 }).call()).degraded).toBe(true);
  await sleep(10);
  let looks = 0;
  Object.defineProperty(client, 'isReady', { get: () => looks++ < 0 });
  await sleep(20);
  expect([looks, listeners()]).toEqual([0, before]);
});

test('a Cluster node that never finishes connecting holds back only its own keys', async ({ own, connect, expect }) => {
  const { cluster } = servers;
  const client = await connect('ioredis 5 Cluster', cluster, NO_QUEUE);
  const node = cluster.nodes.find(({ port }) =>
    client.nodes().some(({ options, status }) => options.port === port && status === 'wait'),
  );
  const owners = await times(20, async (tag) => cluster.ownerOf(await cluster.slotOf(`{${tag}}`)));
  const tags = [owners.indexOf(node), owners.findIndex((owner) => owner !== node)];
  const { run } = connectionTo(client);
  const ask = (tag) => run('EVAL', 'return 1', [`{${tag}}`], [], { isOver: false });
  node.freeze();
  own({ stop: node.thaw });
  const stuck = [ask(tags[0]), ask(tags[0])];
  expect(await Promise.all([ask(tags[1]), ask(tags[1])])).toEqual([1, 1]);
  node.thaw();
  expect(await Promise.all(stuck)).toEqual([1, 1]);
});
