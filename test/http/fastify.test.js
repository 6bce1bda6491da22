// What only Fastify calls for, on each release that differs.
import { createLimiter, memoryStore } from 'headgate';
import { rateLimit } from 'headgate/fastify';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { listen, statuses, times } from './support/client.js';
import { FASTIFIES } from './support/fastify.js';
import { freshWarnings } from './support/warnings.js';

afterEach(() => vi.restoreAllMocks());

const ok = () => 'ok';
const twice = (app, url) => visit(app, [url, url]);

async function visit(app, requests) {
  const seen = [];
  for (const request of requests) seen.push((await app.inject(request)).statusCode);
  return seen;
}

async function freshPlugin() {
  const warn = freshWarnings();
  return { warn, plugin: (await import('headgate/fastify')).rateLimit };
}

describe.each(Object.entries(FASTIFIES))('%s', (_name, Fastify) => {
  async function limitedApp(options) {
    const app = Fastify();
    await app.register(rateLimit, options);
    return app;
  }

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

  test("checks a route's cost only against the registration that applies it", async () => {
    const app = await limitedApp({ limits: { tokens: '9/hour' } });
    await app.register(rateLimit, { limits: '9/day' });
    app.get('/', { config: { rateLimit: { cost: { tokens: 5 } } } }, ok);
    expect(await twice(app, '/')).toEqual([200, 429]);
  });

  test('lets a route that was added before the plugin had loaded give the tier', async () => {
    const app = Fastify().register(rateLimit, { tiers: { pro: '1/hour' } });
    expect(await twice(app.get('/', { config: { rateLimit: { tier: 'pro' } } }, ok), '/')).toEqual([200, 429]);
  });

  test.each([
    ['limits', { limits: '2/hour' }],
    ['rules', { rules: [{ limits: '2/hour' }, { limits: '9/hour' }] }],
  ])("leaves a route's headroom in the app's %s", async (_kind, options) => {
    const app = await limitedApp(options);
    app.get('/export', { config: { rateLimit: { headroom: 0.5 } } }, ok).get('/pay', ok);
    expect(await visit(app, ['/export', '/export', '/pay', '/pay'])).toEqual([200, 429, 200, 429]);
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
    const app = Fastify();
    await app.register(rateLimit, { limiter: createLimiter({ limits: '9/hour' }) });
    const config = { rateLimit: { limits: '1/hour', blockFor: '1h' } };
    expect(() => app.get('/', { config }, ok)).toThrow(/blockFor.*store/);
  });

  describe('hook', () => {
    const authenticate = async (request) => {
      request.user = request.headers['x-user'];
    };
    const byUser = { limits: '1/hour', key: (request) => request.user };
    const users = (names) => [...names].map((user) => ({ url: '/', headers: { 'x-user': user } }));

    describe.each(['onRequest', 'preParsing', 'preValidation', 'preHandler'])('%s', (hook) => {
      test.each([
        ['the app', { ...byUser, hook }, undefined],
        ['the route', { limits: '9/hour' }, { ...byUser, hook }],
        ['the app, for a route with limits of its own', { hook }, byUser],
      ])("runs after the route's own hook, when given on %s", async (_where, options, own) => {
        const app = await limitedApp(options);
        app.get('/', { [hook]: authenticate, config: { rateLimit: own } }, ok);
        const head = { ...users('c')[0], method: 'HEAD' };
        expect(await visit(app, [...users('aba'), head, head])).toEqual([200, 200, 429, 200, 429]);
      });

      test('still counts unknown paths', async () => {
        expect(await twice(await limitedApp({ limits: '1/hour', hook }), '/none')).toEqual([404, 429]);
      });
    });

    test('lets key read the body, and keeps a refused request from the handler', async () => {
      const app = await limitedApp({ limits: '1/hour', hook: 'preHandler', key: (request) => request.body.email });
      const handler = vi.fn(ok);
      app.post('/', handler);
      const logIns = [...'aba'].map((email) => ({ url: '/', method: 'POST', payload: { email } }));
      expect([await visit(app, logIns), handler.mock.calls.length]).toEqual([[200, 200, 429], 2]);
    });

    test('leaves alone a list of hooks that routes share', async () => {
      const [app, preHandler] = [await limitedApp({ ...byUser, hook: 'preHandler' }), [authenticate]];
      app.get('/', { preHandler }, ok).get('/other', { preHandler }, ok);
      expect([await visit(app, users('aba')), preHandler]).toEqual([[200, 200, 429], [authenticate]]);
    });

    test('limits a route that was added before the plugin had loaded, and warns once', async () => {
      const { plugin, warn } = await freshPlugin();
      const app = Fastify().register(plugin, { limits: '1/hour', hook: 'preHandler', key: ({ body }) => body.email });
      const logIns = [...'aba'].map((email) => ({ url: '/', method: 'POST', payload: { email } }));
      expect(await visit(app.post('/', ok), logIns)).toEqual([200, 200, 429]);
      expect(warn.mock.calls).toEqual([[expect.stringMatching(/before its own preHandler.*Write await/)]]);
    });

    test('is checked at set-up', async () => {
      const refusal = { code: 'INVALID_CONFIG', message: expect.stringMatching(/hook must be one of.*'preHandler'/) };
      await expect(limitedApp({ limits: '1/hour', hook: 'onSend' })).rejects.toMatchObject(refusal);
      const app = await limitedApp({});
      expect(() => app.get('/', { config: { rateLimit: { limits: '1/hour', hook: 1 } } }, ok)).toThrow(/hook must/);
    });
  });

  describe('routes that differ only in their constraints', () => {
    const config = { rateLimit: { limits: '1/hour' } };
    const on = (host) => ({ url: '/', headers: { host } });

    test('have a count each', async () => {
      const app = await limitedApp({});
      for (const host of ['a.test', /^b/]) app.get('/', { config, constraints: { host } }, ok);
      expect(await visit(app, ['a.test', 'b.test', 'a.test', 'b.test'].map(on))).toEqual([200, 200, 429, 429]);
    });

    test('keep the plain name where no other route has it', async () => {
      const store = memoryStore();
      const app = await limitedApp({ store, key: () => 'k' });
      app.get('/', { config, constraints: { host: 'a.test' } }, ok);
      app.get('/', { config: { rateLimit: { limits: '1/hour', name: 'b' } }, constraints: { host: 'b.test' } }, ok);
      await visit(app, [on('a.test')]);
      expect((await createLimiter({ store, name: 'GET /', limits: '1/hour' }).peek('k')).remaining).toBe(0);
    });

    test('bring a warning if they were added before the plugin had loaded', async () => {
      const { plugin, warn } = await freshPlugin();
      const app = Fastify().register(plugin);
      for (const host of ['a.test', 'b.test']) app.get('/', { config, constraints: { host } }, ok);
      await visit(app, [on('a.test'), on('a.test'), { ...on('a.test'), method: 'HEAD' }]);
      expect(warn).not.toHaveBeenCalled();
      await visit(app, [on('b.test'), on('b.test')]);
      expect(warn.mock.calls).toEqual([[expect.stringMatching(/share a count.*Write await/)]]);
    });
  });
});
