// The warning about a middleware that is made for each request, and the apps that must not get it.
import { createServer } from 'node:http';
import { createAdaptorServer } from '@hono/node-server';
import express from 'express';
import { Hono } from 'hono';
import Koa from 'koa';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { listen, send, statuses, times } from './support/client.js';
import { freshWarnings } from './support/warnings.js';

let warn;
let headgate;
beforeEach(async () => {
  warn = freshWarnings();
  headgate = await import('headgate');
});
afterEach(() => vi.restoreAllMocks());

const WARNED = [[expect.stringMatching(/made for each request.*Make it once, outside the handler/)]];
const key = () => 'k';
const webServer = (fetch) => createAdaptorServer({ fetch, overrideGlobalObjects: false });

/** Each is given the adapter's exports, and a function that gives the options. */
const REMAKERS = {
  express: ({ rateLimit }, options) =>
    createServer(express().use((req, res) => rateLimit(options())(req, res, () => res.end()))),
  node: ({ rateLimit }, options) => createServer((req, res) => rateLimit(options())(req, res, () => res.end())),
  koa: ({ rateLimit }, options) =>
    createServer(
      new Koa().use((ctx) => rateLimit(options())(ctx, () => Object.assign(ctx, { body: 'ok' }))).callback(),
    ),
  hono: ({ rateLimit }, options) =>
    webServer((request) =>
      new Hono()
        .use(rateLimit(options()))
        .all('/', (c) => c.text('ok'))
        .fetch(request),
    ),
  web: ({ withRateLimit }, options) => webServer((request) => withRateLimit(() => new Response(), options())(request)),
};

const ENTRIES = {
  express: () => import('headgate/express'),
  node: () => import('headgate/node'),
  koa: () => import('headgate/koa'),
  hono: () => import('headgate/hono'),
  web: () => import('headgate/web'),
};

const remaking = async (name, options) => listen(REMAKERS[name](await ENTRIES[name](), options));

test.each(Object.keys(REMAKERS))('%s warns once, by the time that a request passes over the limit', async (name) => {
  const url = await remaking(name, () => ({ limits: '4/hour', key }));
  expect([await statuses(url, times(5)), warn.mock.calls]).toEqual([times(5, 200), WARNED]);
  await statuses(url, times(8));
  expect(warn.mock.calls).toEqual(WARNED);
});

test.each([
  ['a high limit', () => ({ limits: '100k/hour' })],
  ['rules', () => ({ rules: [{ limits: '99/hour' }, { limits: '99/day' }] })],
  ['a new store', () => ({ limits: '99/hour', name: 'api', store: headgate.memoryStore() })],
  ['a new limiter', () => ({ limiter: headgate.createLimiter({ limits: '99/hour' }) })],
])('warns within ten requests with %s', async (_what, options) => {
  await statuses(await remaking('node', options), times(10));
  expect(warn.mock.calls).toEqual(WARNED);
});

test('warns when the handler awaits something between making and using it', async () => {
  const { rateLimit } = await ENTRIES.node();
  const server = createServer(async (req, res) => {
    const limit = rateLimit({ limits: '5/hour' });
    await new Promise(setImmediate);
    limit(req, res, () => res.end());
  });
  await statuses(await listen(server), times(60));
  expect(warn.mock.calls).toEqual(WARNED);
});

describe('says nothing', () => {
  test.each([
    ['counts', {}, [...times(9, 200), ...times(6, 429)]],
    ['refunds', { count: 'failures' }, times(15, 200)],
  ])('when each new middleware %s in one limiter', async (_what, options, expected) => {
    const limiter = headgate.createLimiter({ limits: '9/hour' });
    const seen = await statuses(await remaking('node', () => ({ limiter, ...options })), times(15));
    expect([seen, warn.mock.calls]).toEqual([expected, []]);
  });

  test('when each counts under one name in one store', async () => {
    const store = headgate.memoryStore();
    await statuses(await remaking('node', () => ({ store, name: 'api', limits: '99/hour' })), times(15));
    expect(warn).not.toHaveBeenCalled();
  });

  test('of many that are made in a loop at start-up, and each used once', async () => {
    const [{ rateLimit }, app] = [await ENTRIES.express(), express()];
    const paths = Array.from({ length: 70 }, (_, index) => `/${index}`);
    for (const path of paths) app.get(path, rateLimit({ limits: '1/hour' }), (_req, res) => res.end());
    const url = await listen(createServer(app));
    for (const path of paths) expect((await send(url + path)).status).toBe(200);
    expect(warn).not.toHaveBeenCalled();
  });

  test('of many that are made together and used at once', async () => {
    const { withRateLimit } = await ENTRIES.web();
    const handlers = times(70).map(() => withRateLimit(() => new Response(), { limits: '1/hour', key }));
    await Promise.all(handlers.map((handle) => handle(new Request('http://127.0.0.1/'))));
    expect(warn).not.toHaveBeenCalled();
  });

  test('of those that are made on first use and kept', async () => {
    const [{ rateLimit }, byTenant] = [await ENTRIES.node(), {}];
    const server = createServer((req, res) => {
      byTenant[req.headers.tenant] ??= rateLimit({ limits: '5/hour' });
      byTenant[req.headers.tenant](req, res, () => res.end());
    });
    await statuses(
      await listen(server),
      [...'abcadefghijklmno'].map((tenant) => ({ tenant })),
    );
    expect(warn).not.toHaveBeenCalled();
  });

  test('of a suite that builds an app for each of its tests', async () => {
    const { rateLimit } = await ENTRIES.express();
    const build = () => createServer(express().use(rateLimit({ limits: '1/hour' })));
    for (let app = 0; app < 20; app++) await send(await listen(build()));
    expect(warn).not.toHaveBeenCalled();
  });
});
