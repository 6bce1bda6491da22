// Fastify and Nest: one set of options for the app, and others for single routes.
import { Controller, Get } from '@nestjs/common';
import { createLimiter } from 'headgate';
import { rateLimit } from 'headgate/fastify';
import { RateLimit, RateLimitModule } from 'headgate/nest';
import { redisStore } from 'headgate/redis';
import { createClient } from 'redis';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { startRedis } from '../support/redis-server.js';
import { listen, send } from './support/client.js';
import { FASTIFIES } from './support/fastify.js';
import { stoppedTime } from './support/kit.js';
import { decorated, nestServer } from './support/nest.js';

const fastifyServer = (Fastify) => async (options, routes) => {
  const app = Fastify();
  await app.register(rateLimit, options);
  for (const [path, own] of Object.entries(routes)) app.get(`/${path}`, { config: { rateLimit: own } }, () => 'ok');
  await app.ready();
  return app.server;
};

const SERVERS = {
  ...Object.fromEntries(Object.entries(FASTIFIES).map(([name, Fastify]) => [name, fastifyServer(Fastify)])),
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

  describe("under the app's rules", () => {
    const key = () => 'k';
    const usedOf = (...limiters) =>
      Promise.all(limiters.map(async (limiter) => (await limiter.peek('k')).limits.map(({ used }) => used)));

    test.each([4, async () => 4])("a route's cost of %s replaces each rule's", async (given) => {
      const [user, team] = ['9/hour', '99/hour'].map((limits) => createLimiter({ limits }));
      const cost = typeof given === 'function' ? vi.fn(given) : given;
      const rules = [
        { limiter: user, key },
        { limiter: team, key, cost: 2 },
      ];
      const visit = await start({ rules }, { a: undefined, b: { cost } });
      expect([await visit('bbba'), await usedOf(user, team)]).toEqual([
        [200, 200, 429, 200],
        [[9], [10]],
      ]);
      if (cost !== given) expect(cost).toHaveBeenCalledTimes(3);
    });

    test.each([{ tokens: 40 }, () => ({ tokens: 40 })])(
      'a cost by name goes to the rules with that limit: %o',
      async (cost) => {
        const [calls, spend] = ['9/hour', { tokens: '99/hour' }].map((limits) => createLimiter({ limits }));
        const rules = [{ limiter: calls, key }, { limiter: spend, key }, { limits: () => ({ tokens: '50/hour' }) }];
        const visit = await start({ rules }, { a: { cost } });
        expect([await visit('aa'), await usedOf(calls, spend)]).toEqual([
          [200, 429],
          [[1], [40]],
        ]);
      },
    );

    test('a name may belong to a rule that is skipped, but must belong to one', async () => {
      const rules = [{ limits: '9/hour' }, { limits: { tokens: '9/hour' }, skip: () => true }];
      const visit = await start({ rules }, { a: { cost: { tokens: 40 } }, b: { cost: () => ({ token: 40 }) } });
      expect(await visit('ab')).toEqual([200, 500]);
    });

    test("a route's tier goes to the rules with tiers", async () => {
      const rules = [{ limits: '9/hour' }, { tiers: { free: '1/hour', pro: '2/hour' }, tier: 'free' }];
      expect(await (await start({ rules }, { a: { tier: 'pro' } }))('aaa')).toEqual([200, 200, 429]);
    });
  });

  test("lets routes give the tier, or a cost by name, for the app's limits", async () => {
    const tiers = { free: { tokens: '1/hour' }, pro: { tokens: '5/hour' } };
    const visit = await start({ tiers }, { a: { tier: 'pro', cost: { tokens: 2 } } });
    expect(await visit('aaa')).toEqual([200, 200, 429]);
  });

  test.each([
    ['limits', { limits: '1/s' }, [60, 600, 60]],
    ['rules', { rules: [{ limits: '1/s' }] }, [60, 600, 60]],
    ['only a cost', { cost: 9 }, [60, 600, 60]],
    ['its own list', { limits: '1/s', blockFor: ['2s', '5s'] }, [2, 5, 2]],
    ['its own forgetAfter', { limits: '1/s', forgetAfter: '2h' }, [60, 600, 600]],
    ['one length', { limits: '1/s', blockFor: '5s' }, [5, 5, 5]],
    ['no block', { limits: '1/s', blockFor: 0 }, [1, 1, 1]],
  ])("passes on the app's blockFor list and forgetAfter to a route with %s", async (_what, own, expected) => {
    const { store, clock } = stoppedTime();
    const options = { store, limits: '9/s', blockFor: ['1m', '10m'], forgetAfter: '1h' };
    const url = `${await listen(await SERVERS[framework](options, { a: own }))}/a`;
    const waits = [];
    for (const pause of [0, '1m', '70m']) {
      clock.advance(pause);
      expect((await send(url)).status).toBe(200);
      waits.push(Number((await send(url)).headers['retry-after']));
    }
    expect(waits).toEqual(expected);
  });

  test('does not start if a route has forgetAfter, and neither it nor the app has blockFor', async () => {
    const starting = start({ limits: '9/s' }, { a: { limits: '1/s', forgetAfter: '1h' } });
    await expect(starting).rejects.toThrow(/forgetAfter is for blocks that grow/);
  });

  test("takes a route's calendar window, and its cost for the app's", async () => {
    const { store, clock } = stoppedTime();
    const routes = { a: { cost: { month: 2 } }, b: { limits: '1/calendar day' } };
    const visit = await start({ store, limits: '3/calendar month' }, routes);
    expect(await visit('aabb')).toEqual([200, 429, 200, 429]);
    clock.advance('1d');
    expect(await visit('ab')).toEqual([429, 200]);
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
    [{}, { cost: 2 }],
    [{}, { tiers: { pro: '1/hour' } }],
    [{}, { limits: { tokens: '9/hour' }, cost: { token: 1 } }],
    [{ limits: { tokens: '9/hour' } }, { cost: { token: 1 } }],
    [{ tiers: { pro: '1/hour' } }, { tier: 'por' }],
    [{ tiers: { pro: '1/hour' } }, { cost: 2 }],
    [{ tiers: { pro: '1/hour' } }, undefined],
    [{ rules: [{ limits: '9/hour' }, { limits: { tokens: '9/hour' } }] }, { cost: { token: 1 } }],
    [{ rules: [{ limits: '9/hour' }] }, { cost: -1 }],
    [{ rules: [{ limits: '9/hour' }] }, { tier: 'pro' }],
    [{ rules: [{ limits: '9/hour' }] }, { key: () => 'k' }],
    [{ limits: undefined }, false],
    [{ headers: 'draft-5' }, false],
  ])('does not start with %j on the app and %j on a route', async (options, own) => {
    await expect(SERVERS[framework](options, { a: own })).rejects.toMatchObject({ code: 'INVALID_CONFIG' });
  });
});
