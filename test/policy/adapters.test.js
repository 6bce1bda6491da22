// What differs between frameworks: mounts, and routes with options. test/http/suite/policies.js has what does not.
import { createServer } from 'node:http';
import { createAdaptorServer, getRequestListener } from '@hono/node-server';
import { All, Controller } from '@nestjs/common';
import express5 from 'express';
import express4 from 'express4';
import Fastify from 'fastify';
import * as forExpress from 'headgate/express';
import * as forFastify from 'headgate/fastify';
import * as forHono from 'headgate/hono';
import * as forKoa from 'headgate/koa';
import { RateLimit, RateLimitModule } from 'headgate/nest';
import * as forNode from 'headgate/node';
import { parsePolicy } from 'headgate/policy';
import { instrument } from 'headgate/prometheus';
import { withRateLimit } from 'headgate/web';
import { Hono } from 'hono';
import Koa from 'koa';
import { Registry } from 'prom-client';
import { describe, expect, test } from 'vitest';
import { listen, send } from '../http/support/client.js';
import { decorated, nestServer } from '../http/support/nest.js';
import { oneRule } from './support.js';

const ok = (_req, res) => res.end('ok');
const address = () => '192.0.2.1';
const underExpress = (...handlers) => createServer(express5().use('/v1', ...handlers));
const webServer = (fetch) => createAdaptorServer({ fetch, overrideGlobalObjects: false });
const honoApp = (options) => new Hono().use(forHono.rateLimit(options)).all('*', (c) => c.text('ok'));

function koaApp(options, ...before) {
  const app = new Koa();
  for (const each of [...before, forKoa.rateLimit(options), (ctx) => Object.assign(ctx, { body: 'ok' })]) app.use(each);
  return app.callback();
}

/** What koa-mount does. */
function dropPrefix(ctx, next) {
  ctx.path = ctx.path.slice('/v1'.length);
  return next();
}

async function fastifyServer(plugin, { prefix, ...options } = {}) {
  const app = Fastify(options);
  await app.register(plugin, { prefix }).ready();
  return app.server;
}

const fastifyRoutes = (options) => async (app) => {
  await app.register(forFastify.rateLimit, options);
  app.all('/*', () => 'ok');
};

const nest = (platform) => (options) =>
  nestServer(platform, {
    imports: [RateLimitModule.forRoot(options)],
    controllers: [decorated('Routes', [Controller('v1')], { all: [All('*'), () => 'ok'] })],
  });

/** Each serves all below /v1. */
const MOUNTED = {
  'Express 4': (options) =>
    createServer(express4().use('/v1', express4.Router().use(forExpress.rateLimit(options), ok))),
  'Express 5': (options) => underExpress(express5().use(forExpress.rateLimit(options), ok)),
  'Fastify, by prefix': (options) => fastifyServer(fastifyRoutes(options), { prefix: '/v1' }),
  'Fastify, by rewriteUrl': (options) =>
    fastifyServer(fastifyRoutes(options), { rewriteUrl: ({ url }) => url.slice(3) }),
  Koa: (options) => createServer(koaApp(options, dropPrefix)),
  'Koa in Express': (options) => underExpress(koaApp(options)),
  'Hono, by mount': (options) => webServer(new Hono().mount('/v1', honoApp(options).fetch).fetch),
  'Hono in Express': (options) =>
    underExpress(getRequestListener(honoApp(options).fetch, { overrideGlobalObjects: false })),
  'node in Express': (options) => underExpress(forNode.rateLimit(options), ok),
  'Nest on Express': nest('Express'),
  'Nest on Fastify': nest('Fastify'),
};

/** These get only a Request, whose dot segments are resolved for the app too. */
const MOUNTED_ON_WEB = {
  'Hono elsewhere, by route': (options) => {
    const app = new Hono().route('/v1', honoApp({ ...options, address }));
    return webServer((request) => app.fetch(request));
  },
  web: (options) => webServer(withRateLimit(() => new Response('ok'), { ...options, address })),
};

async function clientOf(server) {
  const url = await listen(await server);
  return async (...paths) => {
    const statuses = [];
    for (const path of paths) statuses.push((await send(url, {}, { path })).status);
    return statuses;
  };
}

describe.each(Object.entries({ ...MOUNTED, ...MOUNTED_ON_WEB }))('%s', (name, serverOf) => {
  test('a policy sees the whole path, however it is spelt', async () => {
    const policy = parsePolicy(`
      deny: { path: [/v1/admin, /login] }
      exempt: { path: /v1/users/me }
      rules: { name: users, match: { path: /v1/users/:id }, key: param:id, limits: 1/hour }`);
    const get = await clientOf(serverOf({ policy }));
    expect(await get('/v1/login', '/v1/admin', '/v1//%41dmin/?a', '/v1/x/../admin')).toEqual([200, 403, 403, 403]);
    expect(await get('/v1/users/7', '/v1/Users/%37', '/v1/users/7;a', '/v1/users/8')).toEqual([200, 429, 429, 200]);
    expect(await get('/v1/users/me', '/v1/users/me', '/v1/users/%6de', '/v1/users/%6de')).toEqual([200, 200, 200, 429]);
    expect(await get('/v1/x/../y')).toEqual([name in MOUNTED ? 403 : 200]);
  });

  test("eachLimiter reaches every rule's limiter, so each has metrics", async () => {
    const policy = parsePolicy('rules: [{ name: all, limits: 9/h }, { name: a, match: { path: /v1/a }, limits: 1/h }]');
    const registry = new Registry();
    const get = await clientOf(serverOf({ policy, eachLimiter: (limiter) => instrument(limiter, registry) }));
    await get('/v1/a', '/v1/b');
    const { values } = await registry.getSingleMetric('headgate_decisions_total').get();
    expect(Object.fromEntries(values.map(({ labels, value }) => [labels.limiter, value]))).toEqual({ all: 2, a: 1 });
  });
});

test.each(
  Object.entries({
    Fastify: (options, byRoute) =>
      fastifyServer(async (app) => {
        await app.register(forFastify.rateLimit, options);
        for (const [name, rateLimit] of byRoute) app.get(`/${name}/:id`, { config: { rateLimit } }, () => 'ok');
      }),
    Nest(options, byRoute) {
      const methods = byRoute.map(([name, own]) => [name, [All(`${name}/:id`), RateLimit(own), () => 'ok']]);
      const controllers = [decorated('Routes', [Controller()], Object.fromEntries(methods))];
      return nestServer('Express', { imports: [RateLimitModule.forRoot(options)], controllers });
    },
  }),
)("on %s a route's own options replace the policy's rules, but not its deny list", async (_name, serverOf) => {
  const policy = parsePolicy({ deny: { path: '/*/bad' }, ...oneRule({ limits: '0/h' }) });
  const byRoute = Object.entries({
    free: false,
    own: { limits: '1/h' },
    other: { policy: parsePolicy(oneRule({ name: 'other' })) },
  });
  const get = await clientOf(serverOf({ policy }, byRoute));
  expect(await get('/free/1', '/free/1', '/own/1', '/own/1', '/other/1', '/other/1')).toEqual([
    200, 200, 200, 429, 200, 429,
  ]);
  expect(await get('/free/bad', '/own/bad', '/other/bad')).toEqual([403, 403, 403]);
});

test.each([
  [{ policy: 'headgate.yaml' }, /policy is a string. Write policy: loadPolicy/],
  [{ policy: oneRule() }, /policy is an object.*parsePolicy/],
  [{ limits: '1/s' }, /limits cannot go beside policy/],
  [{ count: 'failures' }, /count cannot go beside policy/],
  [{ values: { plan: 'pro' } }, /values.plan must be a function/],
  [{ store: 'redis://localhost' }, /store is a string/],
  [{ policy: undefined, limits: '1/s', values: {} }, /values are for a policy/],
])('the options %j are refused at set-up', (options, message) => {
  expect(() => forExpress.rateLimit({ policy: parsePolicy('rules: []'), ...options })).toThrow(message);
});

test('eachLimiter must be a function, beside a policy', () => {
  const policy = parsePolicy(oneRule());
  expect(() => forNode.rateLimit({ policy, eachLimiter: true })).toThrow('eachLimiter must be a function');
  expect(() => forNode.rateLimit({ limits: '1/s', eachLimiter() {} })).toThrow("use the middleware's .limiter");
});
