// Fastify and Nest: one set of options for the app, and others for single routes.
import { Controller, Get } from '@nestjs/common';
import Fastify from 'fastify';
import { createLimiter } from 'headgate';
import { rateLimit } from 'headgate/fastify';
import { RateLimit, RateLimitModule } from 'headgate/nest';
import { redisStore } from 'headgate/redis';
import { createClient } from 'redis';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startRedis } from '../support/redis-server.js';
import { listen, send, statuses, times } from './support/client.js';
import { decorated, nestServer } from './support/nest.js';

const SERVERS = {
  async Fastify(options, routes) {
    const app = Fastify();
    await app.register(rateLimit, options);
    for (const [path, own] of Object.entries(routes)) app.get(`/${path}`, { config: { rateLimit: own } }, () => 'ok');
    await app.ready();
    return app.server;
  },
  async Nest(options, routes) {
    const methods = Object.entries(routes).map(([path, own]) => [
      path,
      [Get(path), ...(own === undefined ? [] : [RateLimit(own)]), () => 'ok'],
    ]);
    const controllers = [decorated('Routes', [Controller()], Object.fromEntries(methods))];
    return nestServer('Express', { imports: [RateLimitModule.forRoot(options)], controllers });
  },
};

let redis;
let client;
beforeAll(async () => {
  redis = await startRedis();
  client = await createClient({ url: redis.url }).connect();
});
afterAll(async () => {
  client?.destroy();
  await redis?.stop();
});

describe.each(Object.keys(SERVERS))('%s', (framework) => {
  /** Returns a function that requests routes in turn (each letter of a string is one), and gives their statuses. */
  async function start(options, routes) {
    const url = await listen(await SERVERS[framework](options, routes));
    return async (paths, headers, options) => {
      const seen = [];
      for (const path of paths) seen.push((await send(`${url}/${path}`, headers, options)).status);
      return seen;
    };
  }

  test("shares the app's count among routes with no options, and exempts those with false", async () => {
    const visit = await start({ limits: '2/hour' }, { a: undefined, b: undefined, f: false });
    expect(await visit('fffabaf')).toEqual([200, 200, 200, 200, 200, 429, 200]);
  });

  test.each([
    ['limits', () => ({ limits: '1/hour' })],
    ['a limiter', () => ({ limiter: createLimiter({ limits: '1/hour' }) })],
    ['rules', () => ({ rules: [{ limits: '1/hour' }, { limits: '9/hour' }] })],
  ])("gives a route its own count in place of the app's %s", async (_what, appOptions) => {
    const own = { limits: '2/hour' };
    const visit = await start(appOptions(), { a: undefined, b: own, c: own });
    expect(await visit('bbbccaa')).toEqual([200, 200, 429, 200, 200, 200, 429]);
  });

  test.each([{}, { limiter: createLimiter({ limits: '9/hour' }) }])('joins routes of one name', async (options) => {
    const own = { name: 'auth', limits: '1/hour' };
    expect(await (await start(options, { a: own, b: own }))('ab')).toEqual([200, 429]);
  });

  test("draws on the app's count when a route gives only a cost", async () => {
    const visit = await start({ limits: () => '11/hour' }, { a: undefined, b: { cost: 10 } });
    expect(await visit('bbaa')).toEqual([200, 429, 200, 429]);
  });

  test('limits only the routes that ask when the app names no limits', async () => {
    const visit = await start(undefined, { a: undefined, b: { limits: '1/hour' } });
    expect(await visit('aabb')).toEqual([200, 200, 200, 429]);
  });

  test("hands the app's key and skip down to a route, unless it has its own", async () => {
    const options = { key: ({ headers }) => headers['x-user'], skip: ({ headers }) => headers['x-user'] === 'admin' };
    const visit = await start(options, { a: { limits: '1/hour' }, b: { limits: '1/hour', key: () => 'all' } });
    expect(await visit('aab', { 'x-user': 'ann' })).toEqual([200, 429, 200]);
    expect(await visit('ab', { 'x-user': 'bob' })).toEqual([200, 429]);
    expect(await visit('bb', { 'x-user': 'admin' })).toEqual([200, 200]);
  });

  test('keeps apart routes whose paths are too long for a name', async () => {
    const [a, b] = [...'ab'].map((end) => 'x'.repeat(300) + end);
    const visit = await start({}, { [a]: { limits: '1/hour' }, [b]: { limits: '1/hour' } });
    expect(await visit([a, b, a])).toEqual([200, 200, 429]);
  });

  test('counts HEAD with GET', async () => {
    const visit = await start({}, { a: { limits: '1/hour' } });
    expect([await visit('a'), await visit('a', {}, { method: 'HEAD' })]).toEqual([[200], [429]]);
  });

  test.each([
    ['a store', (store) => ({ store })],
    ['named limits', (store) => ({ store, name: 'api', limits: '9/hour' })],
    ['a limiter', (store) => ({ limiter: createLimiter({ store, name: 'api', limits: '9/hour' }) })],
    ['rules', (store) => ({ rules: [{ store, name: 'api', limits: '9/hour' }] })],
  ])("shares each route's count between servers when the app has %s on Redis", async (what, optionsOn) => {
    const routes = { a: { limits: '1/hour' }, b: { rules: [{ limits: '1/hour' }, { limits: '5/hour' }] } };
    const store = () => redisStore({ client, prefix: `${framework} ${what}`, timeout: '20s' });
    const [one, two] = [await start(optionsOn(store()), routes), await start(optionsOn(store()), routes)];
    expect([await one('a'), await two('ab'), await one('b')]).toEqual([[200], [429, 200], [429]]);
  });

  test.each([
    [{}, { limit: 5 }],
    [{}, { limits: '5/month' }],
    [{}, true],
    [{ limits: undefined }, false],
    [{ headers: 'draft-5' }, false],
  ])('does not start with %j on the app and %j on a route', async (options, own) => {
    await expect(SERVERS[framework](options, { a: own })).rejects.toMatchObject({ code: 'INVALID_CONFIG' });
  });
});

describe('Fastify alone', () => {
  const twice = async (app, url) => [(await app.inject(url)).statusCode, (await app.inject(url)).statusCode];

  test('limits routes that were added before the plugin had loaded', async () => {
    const app = Fastify().register(rateLimit, { limits: '9/hour' });
    app.get('/', { config: { rateLimit: { limits: '1/hour' } } }, () => 'ok');
    expect(await twice(app, '/')).toEqual([200, 429]);
  });

  test("counts unknown paths against the app's limit", async () => {
    expect(await twice(Fastify().register(rateLimit, { limits: '1/hour' }), '/none')).toEqual([404, 429]);
  });

  test('keeps to the scope that it is registered in', async () => {
    const app = Fastify().get('/free', () => 'ok');
    app.register(async (scope) => scope.register(rateLimit, { limits: '1/hour' }).get('/', () => 'ok'), {
      prefix: '/api',
    });
    expect([await twice(app, '/free'), await twice(app, '/api')]).toEqual([
      [200, 200],
      [200, 429],
    ]);
  });

  test("charges a route's own options once under two registrations", async () => {
    const app = Fastify().register(rateLimit, { limits: '9/hour' }).register(rateLimit, { limits: '9/day' });
    app.get('/', { config: { rateLimit: { limiter: createLimiter({ limits: '1/hour' }) } } }, () => 'ok');
    expect(await twice(app, '/')).toEqual([200, 429]);
  });

  test('refunds under inject', async () => {
    const app = Fastify().register(rateLimit, { limits: '1/hour', count: 'failures' });
    app.get('/', () => 'ok');
    await app.inject('/');
    await expect.poll(async () => (await app.inject('/')).statusCode, { timeout: 2000 }).toBe(200);
  });

  test('does not run the handler while a late onLimited has yet to answer', async () => {
    let served = 0;
    const onLimited = (_decision, _request, reply) => void setImmediate(() => reply.send('later'));
    const app = Fastify().register(rateLimit, { limits: '1/hour', onLimited });
    await app.get('/', () => `${++served}`).ready();
    expect([await statuses(await listen(app.server), times(2)), served]).toEqual([[200, 429], 1]);
  });

  test.each([
    ['returns', async () => ({ slow: 'down' })],
    ['sends later', (_decision, _request, reply) => setImmediate(() => reply.send({ slow: 'down' }))],
    ['sends', (_decision, _request, reply) => reply.send({ slow: 'down' })],
  ])('answers with the body that onLimited %s, as with a handler', async (_how, onLimited) => {
    const app = Fastify().register(rateLimit, { limits: '0/hour', onLimited });
    const response = await app.get('/', () => 'ok').inject('/');
    expect([response.statusCode, response.json()]).toEqual([429, { slow: 'down' }]);
  });

  test("takes an empty list for a bad key on a route that borrows the app's limiter", async () => {
    const app = Fastify().register(rateLimit, { limiter: createLimiter({ limits: '9/hour' }) });
    app.get('/', { config: { rateLimit: { limits: '1/hour', key: () => [] } } }, () => 'ok');
    expect(await twice(app, '/')).toEqual([500, 500]);
  });

  test("does not guess the store behind the app's limiter", async () => {
    const options = { limiter: createLimiter({ limits: '9/hour' }) };
    await expect(SERVERS.Fastify(options, { a: { limits: '1/hour', blockFor: '1h' } })).rejects.toThrow(
      /blockFor.*store/,
    );
  });
});
