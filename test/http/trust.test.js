// The warnings about a framework's own proxy setting.
import { createServer } from 'node:http';
import { Controller, Get } from '@nestjs/common';
import express5 from 'express';
import express4 from 'express4';
import * as forExpress from 'headgate/express';
import * as forFastify from 'headgate/fastify';
import * as forKoa from 'headgate/koa';
import { RateLimitModule } from 'headgate/nest';
import Koa from 'koa';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { listen, statuses } from './support/client.js';
import { FASTIFIES } from './support/fastify.js';
import { decorated, nestServer } from './support/nest.js';

afterEach(() => vi.restoreAllMocks());

const limits = '1/hour';

const express = (create) => (trust) =>
  createServer(
    create()
      .set('trust proxy', trust)
      .use(forExpress.rateLimit({ limits }), (_req, res) => res.end()),
  );

const fastify = (Fastify) => async (trustProxy, options) => {
  const app = Fastify({ trustProxy }).register(forFastify.rateLimit, { limits, ...options });
  await app.get('/', () => 'ok').ready();
  return app.server;
};

const nest = (platform) => (trust, options) => {
  const controllers = [decorated('Routes', [Controller()], { get: [Get(), () => 'ok'] })];
  return nestServer(platform, { imports: [RateLimitModule.forRoot({ limits, ...options })], controllers }, { trust });
};

const SERVERS = {
  'Express 4': express(express4),
  'Express 5': express(express5),
  ...Object.fromEntries(Object.entries(FASTIFIES).map(([name, Fastify]) => [name, fastify(Fastify)])),
  'Nest on Express': nest('Express'),
  'Nest on Fastify': nest('Fastify'),
};

/** What two clients behind a proxy on loopback get, and what is said of them. */
async function twoClients(server) {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  const forwarded = ['192.0.2.1', '192.0.2.2'].map((client) => ({ 'x-forwarded-for': client }));
  const seen = await statuses(await listen(await server), forwarded);
  const warnings = warn.mock.calls.flat();
  warn.mockRestore();
  return { seen, warnings };
}

const TRUSTS_ANYONE = [expect.stringContaining('can choose its own address')];

describe.each(Object.keys(SERVERS))('%s', (name) => {
  test.each([true, () => true])('warns once when the setting is %s', async (trust) => {
    expect((await twoClients(SERVERS[name](trust))).warnings).toEqual(TRUSTS_ANYONE);
  });

  test.each(['127.0.0.1', (_address, hop) => hop < 1])('says nothing when the setting is %s', async (trust) => {
    expect(await twoClients(SERVERS[name](trust))).toEqual({ seen: [200, 200], warnings: [] });
  });
});

test('warns once when Koa trusts every forwarded entry', async () => {
  const app = new Koa({ proxy: true }).use(forKoa.rateLimit({ limits }));
  expect((await twoClients(createServer(app.callback()))).warnings).toEqual(TRUSTS_ANYONE);
});

test.each([
  ['Fastify 5', /write app\.register\(rateLimit, { trustProxy: 1 }\).*a number may trust nothing/],
  ['Nest on Fastify', /write RateLimitModule\.forRoot\({ trustProxy: 1 }\)/],
])('gives advice that works when %s takes a number to trust nothing', async (name, advice) => {
  expect(await twoClients(SERVERS[name](1))).toEqual({ seen: [200, 429], warnings: [expect.stringMatching(advice)] });
  expect(await twoClients(SERVERS[name](1, { trustProxy: 1 }))).toEqual({ seen: [200, 200], warnings: [] });
});
