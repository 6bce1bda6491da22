import { memoryStore } from 'headgate';
import { redisStore } from 'headgate/redis';
import { describe, expect, onTestFinished, test } from 'vitest';
import { connectionTo } from '../../src/stores/redis/clients.ts';
import { clientNamed, clients } from '../support/clients.js';
import { freePort } from '../support/redis-server.js';
import { serversByTopology } from './topologies.js';

const servers = serversByTopology();

const named = (pattern) => clients.filter(({ name }) => pattern.test(name));
const SOON = { interval: 5 };

function waysToClose({ name }) {
  if (/^io|^node-redis 4/.test(name)) return ['quit', 'disconnect'];
  return name.startsWith('Glide') ? ['close'] : ['close', 'destroy'];
}

describe.each(named(/^(?!Upstash)/))('$name', (form) => {
  test.each(waysToClose(form))('is closed after %s()', async (method) => {
    const { client } = await form.connect(servers[form.topology]);
    const store = redisStore({ client });
    expect(store.isClosed).toBe(false);
    await client[method]();
    await expect.poll(() => store.isClosed, SOON).toBe(true);
  });
});

test.each(named(/^io|^node-redis/))('$name is not closed before or while it connects', async (form) => {
  const { client, close } = await form.create(servers[form.topology], { lazyConnect: true });
  const connection = connectionTo(client);
  expect(connection.isClosed()).toBe(false);
  const connected = client.connect();
  expect(connection.isClosed()).toBe(false);
  await connected;
  expect(connection.isClosed()).toBe(false);
  await close();
  await expect.poll(connection.isClosed, SOON).toBe(true);
});

test.each(named(/^node-redis/))('$name is seen to close when it was opened after the store was made', async (form) => {
  const { client, close } = await form.create(servers[form.topology]);
  const connection = connectionTo(client);
  await client.connect();
  await connection.run('EVAL', 'return 1', ['key'], []);
  await close();
  expect(connection.isClosed()).toBe(true);
});

test.each(named(/^io(?!.*Sentinel)/))(
  '$name is not closed between tries to connect, until it is told to be',
  async (form) => {
    const inAMinute = () => 60_000;
    const options = { retryStrategy: inAMinute, clusterRetryStrategy: inAMinute };
    const nowhere = { host: '127.0.0.1', port: await freePort() };
    const { client, close } = await form.create(nowhere, options);
    const { isClosed } = connectionTo(client);
    await expect.poll(() => client.status, SOON).toBe('reconnecting');
    expect(isClosed()).toBe(false);
    await close();
    await expect.poll(isClosed, SOON).toBe(true);
    client.connect().catch(() => {});
    onTestFinished(close);
    expect(isClosed()).toBe(false);
  },
);

test.each(named(/^node-redis \d$/))('$name is not closed while it reconnects', async (form) => {
  const { client, close } = await form.connect(servers.standalone);
  onTestFinished(close);
  const { isClosed } = connectionTo(client);
  const whileReconnecting = new Promise((resolve) => client.once('reconnecting', () => resolve(isClosed())));
  const readyAgain = new Promise((resolve) => client.once('ready', resolve));
  await servers.standalone.command('CLIENT', 'KILL', 'ID', await client.clientId());
  expect(await whileReconnecting).toBe(false);
  await readyAgain;
});

test('Upstash and memory have nothing to close', async () => {
  const { client, close } = await clientNamed('Upstash').connect(servers.standalone);
  await close();
  expect([redisStore({ client }).isClosed, memoryStore().isClosed]).toEqual([false, false]);
});
