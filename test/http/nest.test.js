import { createRequire } from 'node:module';
import { Controller, Get, Module, UseGuards, Version, VersioningType } from '@nestjs/common';
import { APP_GUARD, ExternalContextCreator, RouterModule } from '@nestjs/core';
import { AbstractGraphQLDriver, GraphQLModule, Query, Resolver } from '@nestjs/graphql';
import { concurrency, createLimiter, memoryStore } from 'headgate';
import { RateLimit, RateLimitGuard, RateLimitModule } from 'headgate/nest';
import { describe, expect, test, vi } from 'vitest';
import { listen, send, statuses, times } from './support/client.js';
import { decorated, nestApp, nestServer } from './support/nest.js';

// The copy that Nest loads: Vite would resolve an import to another, and the two do not mix.
const { graphql } = createRequire(import.meta.url)('graphql');

describe.each(['Express', 'Fastify'])('Nest on %s', (platform) => {
  const start = async (metadata) => listen(await nestServer(platform, metadata));
  const controller = (...decorators) =>
    decorated('Routes', [Controller(), ...decorators], { get: [Get(), () => 'ok'] });

  test('takes its options from a provider', async () => {
    const Config = decorated('Config', [
      Module({ providers: [{ provide: 'RATE', useValue: '1/hour' }], exports: ['RATE'] }),
    ]);
    const useFactory = async (limits) => ({ limits });
    const imports = [RateLimitModule.forRootAsync({ imports: [Config], inject: ['RATE'], useFactory })];
    expect(await statuses(await start({ imports, controllers: [controller()] }), times(2))).toEqual([200, 429]);
  });

  test('counts once however often the guard is bound', async () => {
    const url = await start({
      imports: [RateLimitModule.forRoot({ limits: '2/hour' })],
      providers: [{ provide: APP_GUARD, useClass: RateLimitGuard }],
      controllers: [controller(UseGuards(RateLimitGuard))],
    });
    expect(await statuses(url, times(3))).toEqual([200, 200, 429]);
  });

  test('runs after the guard that authenticates, when listed after it', async () => {
    const authenticate = {
      canActivate(context) {
        const request = context.switchToHttp().getRequest();
        request.user = request.headers['x-user'];
        return true;
      },
    };
    const url = await start({
      imports: [RateLimitModule.forRoot({ limits: '1/hour', key: (request) => request.user })],
      controllers: [controller(UseGuards(authenticate, RateLimitGuard))],
    });
    const users = [...'aba'].map((user) => ({ 'x-user': user }));
    expect(await statuses(url, users)).toEqual([200, 200, 429]);
  });

  test("gives a controller one count, which a method's options replace", async () => {
    const version = (path) =>
      decorated('Users', [Controller(path), RateLimit({ limits: '1/hour' })], {
        a: [Get('a'), () => 'ok'],
        b: [Get('b'), () => 'ok'],
        c: [Get('c'), RateLimit(false), () => 'ok'],
      });
    const url = await start({ imports: [RateLimitModule.forRoot()], controllers: [version('v1'), version('v2')] });
    const seen = [];
    for (const path of ['v1/a', 'v1/b', 'v1/c', 'v2/a']) seen.push((await send(`${url}/${path}`)).status);
    expect(seen).toEqual([200, 429, 200, 200]);
  });

  describe('controllers of one name and path', () => {
    const once = () => RateLimit({ limits: '1/hour' });
    const users = (options, ...decorators) =>
      decorated('Users', [Controller({ path: 'users', ...options })], {
        list: [Get(), once(), ...decorators, () => 'ok'],
      });
    const under = (path, controller) => {
      const module = decorated('Feature', [Module({ controllers: [controller] })]);
      return [module, RouterModule.register([{ path, module }])];
    };

    /** Each call is another process of the app, on the same store. It returns a function that requests paths in turn. */
    async function serve(store, { imports = [], controllers }) {
      const metadata = { imports: [RateLimitModule.forRoot({ store, key: () => 'k' }), ...imports], controllers };
      const url = await listen(await nestServer(platform, metadata, { versioning: { type: VersioningType.URI } }));
      return async (...paths) => {
        const seen = [];
        for (const path of paths) seen.push((await send(`${url}/${path}`)).status);
        return seen;
      };
    }

    test.each([
      ['versions', () => ({ controllers: [users({ version: '1' }), users({ version: '2' })] })],
      ["methods' versions", () => ({ controllers: [users({}, Version('1')), users({}, Version('2'))] })],
      ["modules' prefixes", () => ({ imports: [...under('v1', users()), ...under('v2', users())] })],
      ['prefixes, being one class', (same = users()) => ({ imports: [...under('v1', same), ...under('v2', same)] })],
      [
        "methods' paths, under options on the class",
        () => ({
          controllers: ['v1/users', 'v2/users'].map((path) =>
            decorated('Users', [Controller(), once()], { list: [Get(path), () => 'ok'] }),
          ),
        }),
      ],
    ])('have a count each when they differ in their %s, whichever is asked first', async (_what, app) => {
      const store = memoryStore();
      const [one, two] = [await serve(store, app()), await serve(store, app())];
      expect(await one('v1/users')).toEqual([200]);
      expect(await two('v2/users', 'v1/users', 'v2/users')).toEqual([200, 429, 429]);
    });

    test.each([
      ['there is no other', []],
      ['the other has a name', [Get(), RateLimit({ name: 'two', limits: '1/hour' }), () => 'ok']],
      ['the other has no options', [Get(), () => 'ok']],
    ])('keep the plain name when %s', async (_when, list) => {
      const store = memoryStore();
      const others =
        list.length > 0 ? [decorated('Users', [Controller({ path: 'users', version: '2' })], { list })] : [];
      const visit = await serve(store, { imports: under('api', users({ version: '1' })), controllers: others });
      expect(await visit('v1/api/users')).toEqual([200]);
      const stored = createLimiter({ store, name: 'Users(users).list', limits: '1/hour' });
      expect((await stored.peek('k')).remaining).toBe(0);
    });
  });

  test.each([[[]], [['text']], [[{ headers: {} }, {}]], [[null, 7]]])(
    "lets a library call a provider's method with %j, uncounted",
    async (args) => {
      const Jobs = decorated('Jobs', [], { run: [(...given) => given] });
      const app = await nestApp(platform, {
        imports: [RateLimitModule.forRoot({ limits: '0/hour' })],
        providers: [Jobs],
      });
      const jobs = app.get(Jobs);
      expect(await app.get(ExternalContextCreator).create(jobs, jobs.run, 'run')(...args)).toEqual(args);
    },
  );

  describe('GraphQL', () => {
    /** The least that a driver must do, so that the tests need neither Apollo nor Mercurius. */
    class Driver extends AbstractGraphQLDriver {
      async start({ schema, context }) {
        this.httpAdapterHost.httpAdapter.get('/graphql', async (request, response) => {
          const source = request.query.query;
          return response.send(await graphql({ schema, source, contextValue: context(request, response) }));
        });
      }
      async stop() {}
    }
    const usualContext =
      platform === 'Express' ? (req, res) => ({ req, res }) : (request, reply) => ({ request, reply });

    async function startGraphql(options, context = usualContext) {
      const Greetings = decorated('Greetings', [Resolver()], {
        hello: [Query('hello'), () => 'hi'],
        costly: [Query('costly'), RateLimit({ limits: '1/hour' }), () => 'hi'],
      });
      const typeDefs = 'type Query { hello: String, costly: String }';
      const url = await start({
        imports: [RateLimitModule.forRoot(options), GraphQLModule.forRoot({ driver: Driver, typeDefs, context })],
        providers: [Greetings],
      });
      return async (query) => {
        const { headers, body } = await send(`${url}/graphql?query=${encodeURIComponent(query)}`);
        return { headers, ...JSON.parse(body) };
      };
    }

    test('counts each resolver call, so aliases gain nothing', async () => {
      const ask = await startGraphql({ limits: '2/hour' });
      const { data, errors, headers } = await ask('{ a: hello b: hello c: hello }');
      expect([data, errors.length]).toEqual([{ a: 'hi', b: 'hi', c: null }, 1]);
      expect(errors[0].message).toMatch(/too many requests/i);
      expect(headers).toMatchObject({ 'ratelimit-remaining': '0', 'retry-after': expect.stringMatching(/^\d+$/) });
    });

    test("applies a resolver's own options", async () => {
      const ask = await startGraphql({ limits: '9/hour' });
      expect((await ask('{ costly }')).data).toEqual({ costly: 'hi' });
      expect((await ask('{ costly hello }')).data).toEqual({ costly: null, hello: 'hi' });
    });

    test("does not start with a mistake in a resolver's options", async () => {
      const Broken = decorated('Broken', [Resolver()], {
        hello: [Query('hello'), RateLimit({ cost: { token: 1 } }), () => 'hi'],
      });
      const imports = [RateLimitModule.forRoot({ limits: { tokens: '9/hour' } })];
      await expect(start({ imports, providers: [Broken] })).rejects.toThrow(/cost names 'token'/);
    });

    test.each([undefined, '1h'])('frees concurrency places with the response, holding for %s', async (hold) => {
      const warned = vi.spyOn(process, 'emitWarning');
      const ask = await startGraphql({ limits: concurrency({ limit: 12 }), holdAfterDisconnect: hold });
      const query = `{ ${Array.from({ length: 12 }, (_, index) => `a${index}: hello`).join(' ')} }`;
      for (const { data } of [await ask(query), await ask(query)]) expect(Object.values(data)).toEqual(times(12, 'hi'));
      expect(warned).not.toHaveBeenCalled();
    });

    test("works with the driver's default context", async () => {
      const context = platform === 'Express' ? (req) => ({ req }) : (req, reply) => ({ req, reply });
      const ask = await startGraphql({ limits: '1/hour' }, context);
      expect((await ask('{ a: hello b: hello }')).data).toEqual({ a: 'hi', b: null });
    });

    test('says what to write when the context has no request', async () => {
      const { data, errors } = await (await startGraphql({ limits: '9/hour' }, () => ({})))('{ hello }');
      expect([data, errors[0].message]).toEqual([{ hello: null }, expect.stringContaining('write context:')]);
    });
  });
});
