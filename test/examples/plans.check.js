import { randomUUID } from 'node:crypto';
import { memoryStore } from 'headgate';
import { redisStore } from 'headgate/redis';
import { createClient } from 'redis';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { createApp } from '../../examples/plans/app.js';
import { openDatabase } from '../../examples/plans/database.js';
import { startServer } from '../../scripts/start-server.js';
import { sharedRedis } from '../support/shared-redis.js';
import { inTurn, onEachStore, serve, times } from './recipe.js';

const DAY_MS = 86_400_000;
const TOKEN = 'support-token';

afterEach(() => vi.restoreAllMocks());

function clientOf(url) {
  const call = (method, path, apiKey = 'key-1') => fetch(url + path, { method, headers: { 'x-api-key': apiKey } });
  const statuses = (method, path) => (count, apiKey) =>
    inTurn(count, async () => (await call(method, path, apiKey)).status);
  const support = (method, path, body, authorization = `Bearer ${TOKEN}`) =>
    fetch(`${url}/support/customers${path}`, {
      method,
      headers: { authorization, 'content-type': 'application/json' },
      body: body && JSON.stringify(body),
    });
  return {
    call,
    support,
    searches: statuses('GET', '/search'),
    reports: statuses('POST', '/reports'),
    usage: async (apiKey) => (await call('GET', '/usage', apiKey)).json(),
    raise: (quota) => support('POST', '/customer-1/raise', { quota }),
    listed: async (state) =>
      (await (await support('GET', `?state=${state}`)).json()).map(({ customer }) => customer).sort(),
  };
}

async function startOn(store) {
  const database = openDatabase();
  onTestFinished(() => database.close());
  const sendNotice = vi.fn();
  const client = clientOf(`http://${await serve(createApp({ database, store, supportToken: TOKEN, sendNotice }))}`);
  /** The store answers in order, so by the end of one more request all earlier notices have been decided. */
  const notices = () => client.usage().then(() => sendNotice.mock.calls.flat());
  return { ...client, database, sendNotice, notices };
}

onEachStore((freshStore) => {
  async function start() {
    const { store, clock } = freshStore();
    return { ...(await startOn(store)), clock };
  }

  test('a request over the burst limit spends nothing of the quota', async () => {
    const { searches, usage, clock } = await start();
    expect(await searches(12)).toEqual([...times(10, 200), 429, 429]);
    expect(await usage()).toMatchObject({ used: 10, remaining: 90 });
    clock.advance('1 min');
    expect(await searches(1)).toEqual([200]);
  });

  test("the quota returns on each customer's billing day, in their zone", async () => {
    const { call, reports, usage, clock } = await start();
    expect(await reports(5)).toEqual([...times(4, 200), 429]);
    await reports(4, 'key-2');
    expect(await usage()).toEqual({
      customer: 'customer-1',
      plan: 'free',
      quota: 100,
      used: 100,
      remaining: 0,
      periodStart: '2029-12-30T23:00:00.000Z',
      periodEnd: '2030-01-30T23:00:00.000Z',
      isLimited: true,
      isBlocked: false,
      raisedForMs: 0,
    });
    clock.set(Date.parse('2030-01-15T04:59:59Z'));
    expect((await call('GET', '/search', 'key-2')).headers.get('retry-after')).toBe('1');
    clock.advance('1s');
    expect([await reports(1, 'key-2'), await reports(1)]).toEqual([[200], [429]]);
    clock.set(Date.parse('2030-01-30T23:00Z'));
    expect(await usage()).toMatchObject({ used: 0, periodEnd: '2030-02-27T23:00:00.000Z' });
  });

  test('an upgrade applies to the next request and keeps what was used', async () => {
    const { database, reports, usage } = await start();
    await reports(5);
    database.run("UPDATE customers SET plan = 'pro' WHERE id = 'customer-1'");
    expect(await reports(1)).toEqual([200]);
    expect(await usage()).toMatchObject({ plan: 'pro', quota: 1000, used: 125 });
  });

  test('guesses at API keys and support tokens count against the address', async () => {
    const { searches, support } = await start();
    expect(await searches(119, 'unknown')).toEqual(times(119, 401));
    expect(await inTurn(2, async () => (await support('GET', '', undefined, 'Bearer x')).status)).toEqual([401, 429]);
    expect(await searches(1)).toEqual([429]);
  });

  test('each customer gets one notice a period, at 80%', async () => {
    const { reports, searches, notices, clock } = await start();
    await reports(3);
    await searches(4);
    expect(await notices()).toEqual([]);
    await searches(3);
    await reports(5, 'key-2');
    clock.set(Date.parse('2030-01-30T22:59:59.999Z'));
    await searches(1);
    clock.advance(1);
    await reports(5);
    expect(await notices()).toEqual([
      { customerId: 'customer-1', used: 80, quota: 100, periodEnd: new Date('2030-01-30T23:00Z') },
      { customerId: 'customer-2', used: 100, quota: 100, periodEnd: new Date('2030-01-15T05:00Z') },
      { customerId: 'customer-1', used: 100, quota: 100, periodEnd: new Date('2030-02-27T23:00Z') },
    ]);
  });

  test('a raise brings no second notice, and a downgrade past the mark brings the first', async () => {
    const { database, reports, raise, notices } = await start();
    await reports(4);
    await raise(200);
    expect(await reports(4)).toEqual(times(4, 200));
    await reports(5, 'key-3');
    database.run("UPDATE customers SET plan = 'free' WHERE id = 'customer-3'");
    expect(await reports(2, 'key-3')).toEqual([429, 429]);
    expect(await notices()).toMatchObject([{ customerId: 'customer-1' }, { customerId: 'customer-3', used: 125 }]);
  });

  test('a notice that could not be sent is tried again', async () => {
    const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
    const { reports, searches, sendNotice, notices } = await start();
    const error = new Error('The mail server is down.');
    sendNotice.mockRejectedValueOnce(error);
    expect(await reports(4)).toEqual(times(4, 200));
    await expect.poll(() => logged.mock.calls).toEqual([[error]]);
    await searches(3);
    expect(await notices()).toHaveLength(2);
  });

  test("support lists customers by state, under each one's own plan", async () => {
    const { reports, support, raise, listed } = await start();
    await reports(4, 'key-2');
    await reports(5, 'key-3');
    await raise(500);
    expect(await listed('all')).toEqual(['customer-1', 'customer-2', 'customer-3']);
    expect(await listed('limited')).toEqual(['customer-2']);
    expect(await listed('custom')).toEqual(['customer-1']);
    expect(await listed('blocked')).toEqual([]);
    await support('POST', '/customer-3/block');
    expect(await listed('blocked')).toEqual(['customer-3']);
    expect(await listed('limited')).toEqual(['customer-2', 'customer-3']);
  });

  test('unblocking lets a customer back in, with what they had used', async () => {
    const { reports, support } = await start();
    await reports(3);
    await support('POST', '/customer-1/block');
    expect(await reports(1)).toEqual([429]);
    expect(await (await support('POST', '/customer-1/unblock')).json()).toMatchObject({ isBlocked: false, used: 75 });
    expect(await reports(2)).toEqual([200, 429]);
  });

  test('a raise lasts a week, and keeps the burst limit, the usage and the billing day', async () => {
    const { reports, raise, usage, clock } = await start();
    const periodEnd = '2030-01-30T23:00:00.000Z';
    expect(await (await raise(500)).json()).toMatchObject({ quota: 500, periodEnd, raisedForMs: 7 * DAY_MS });
    expect(await reports(11)).toEqual([...times(10, 200), 429]);
    clock.advance(7 * DAY_MS - 1);
    expect(await reports(1)).toEqual([200]);
    clock.advance(1);
    expect(await reports(1)).toEqual([429]);
    expect(await usage()).toMatchObject({ quota: 100, used: 275, periodEnd, raisedForMs: 0 });
  });

  test('the support routes need the token, and change nothing for bad input', async () => {
    const { support, raise, listed } = await start();
    const routes = ['GET ', 'GET /customer-1', ...['block', 'unblock', 'raise'].map((to) => `POST /customer-1/${to}`)];
    for (const [method, path] of routes.map((route) => route.split(' '))) {
      const body = method === 'POST' ? { quota: 500 } : undefined;
      for (const given of ['', 'Bearer key-1']) expect((await support(method, path, body, given)).status).toBe(401);
    }
    for (const quota of [undefined, '500', 100, 100.5, 1e15]) expect((await raise(quota)).status).toBe(400);
    expect((await support('GET', '?state=block')).status).toBe(400);
    expect((await support('POST', '/nobody/block')).status).toBe(404);
    expect(await listed('all')).toEqual([]);
  });
});

test('the app does not start with an empty support token', () => {
  expect(() => createApp({ store: memoryStore(), supportToken: '' })).toThrow(/need a supportToken/);
});

describe('on one Redis', () => {
  const redis = sharedRedis();

  test('three processes give one quota and one notice to requests that come at once', async () => {
    const env = { REDIS_URL: redis.url, REDIS_PREFIX: randomUUID() };
    const servers = await Promise.all(times(3).map(() => startServer('examples/plans/server.js', env)));
    for (const { stop } of servers) onTestFinished(stop);
    const clients = servers.map(({ url }) => clientOf(url));
    const statuses = await Promise.all(times(54).map((_, index) => clients[index % 3].reports(1, 'key-3')));
    expect(statuses.flat().sort()).toEqual([...times(40, 200), ...times(14, 429)]);
    for (const { usage } of clients) expect(await usage('key-3')).toMatchObject({ used: 1000 });
    await Promise.all(servers.map(({ stop }) => stop()));
    const notices = servers.flatMap(({ lines }) => lines).filter((line) => line.startsWith('Notice'));
    expect(notices).toEqual([expect.stringContaining('customer-3')]);
  });

  test('an outage is a 503, and brings no notice', async () => {
    vi.spyOn(console, 'warn').mockImplementation(() => {});
    const client = await createClient({ url: redis.url }).connect();
    const { searches, call, notices } = await startOn(redisStore({ client, prefix: randomUUID() }));
    client.destroy();
    expect([await searches(1), (await call('GET', '/usage')).status, await notices()]).toEqual([[503], 503, []]);
  });
});

test('server.js runs in memory, and makes a support token if it is given none', async () => {
  const { url, lines, stop } = await startServer('examples/plans/server.js', { REDIS_URL: '', SUPPORT_TOKEN: '' });
  onTestFinished(stop);
  const { reports, support } = clientOf(url);
  await reports(1);
  const response = await support('GET', '/customer-1', undefined, `Bearer ${lines[0].split(' ').at(-1)}`);
  expect(await response.json()).toMatchObject({ used: 25 });
});
