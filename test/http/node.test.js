// Corners of Node's servers, and of the frameworks on them, that the shared suite does not reach.
import { once } from 'node:events';
import { createServer } from 'node:http';
import http2 from 'node:http2';
import { connect } from 'node:net';
import express from 'express';
import { concurrency, createLimiter } from 'headgate';
import * as forExpress from 'headgate/express';
import * as forKoa from 'headgate/koa';
import { rateLimit } from 'headgate/node';
import Koa from 'koa';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { latch, listen, open, send, statuses, times } from './support/client.js';

afterEach(() => vi.restoreAllMocks());

const key = () => 'k';
const expectRemaining = (limiter, remaining) =>
  expect.poll(async () => (await limiter.peek('k')).limits.map((status) => status.remaining)).toEqual(remaining);

test('answers an error itself when next takes none', async () => {
  const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
  const error = new Error('No session.');
  const limit = rateLimit({ limits: '5/min', key: vi.fn().mockRejectedValueOnce(error) });
  const url = await listen(createServer((req, res) => limit(req, res, () => res.end())));
  expect([await statuses(url, times(2)), logged.mock.calls]).toEqual([[500, 200], [[error]]]);
});

test('frees the places of pipelined requests when their client leaves', async () => {
  const limit = rateLimit({ limits: concurrency({ limit: 20 }), key });
  const url = await listen(createServer((req, res) => limit(req, res, () => {})));
  const socket = connect(new URL(url).port, '127.0.0.1');
  socket.write('GET / HTTP/1.1\r\nHost: test\r\n\r\n'.repeat(15));
  await expectRemaining(limit.limiter, [5]);
  socket.destroy();
  await expectRemaining(limit.limiter, [20]);
});

test('counts a request whose client left before a large body was sent', async () => {
  const limit = rateLimit({ limits: [concurrency({ limit: 1 }), '5/hour'], key, count: 'failures' });
  const url = await listen(createServer((req, res) => limit(req, res, () => res.end(Buffer.alloc(50e6)))));
  const client = open(url);
  await client.response;
  client.leave();
  await expectRemaining(limit.limiter, [1, 4]);
});

test('refunds a finished HTTP/2 stream, and counts a cancelled one', async () => {
  const limit = rateLimit({ limits: [concurrency({ limit: 1 }), '5/hour'], key, count: 'failures' });
  const answer = (req, res) => limit(req, res, () => (req.url === '/' ? res.end('ok') : res.write('begun')));
  const session = http2.connect(await listen(http2.createServer(answer)));
  onTestFinished(() => session.destroy());
  const [headers] = await once(session.request({ ':path': '/' }).resume(), 'response');
  expect(headers['ratelimit-limit']).toBe('1');
  await expectRemaining(limit.limiter, [1, 5]);

  const stream = session.request({ ':path': '/stream' });
  await once(stream, 'response');
  stream.close(http2.constants.NGHTTP2_CANCEL);
  await expectRemaining(limit.limiter, [1, 4]);
});

test.each([1, 2])('copes when a timeout has answered before the decision on a cost of %i', async (cost) => {
  const [held, decided] = [latch(), latch()];
  const limiter = createLimiter({ limits: [concurrency({ limit: 1 }), '1/hour'] });
  limiter.on('decision', decided.open);
  const limit = rateLimit({ limiter, cost, key: () => held.opened });
  const next = vi.fn((_error) => {});
  const server = createServer((req, res) => {
    limit(req, res, next);
    res.writeHead(504).end();
  });
  expect((await send(await listen(server))).status).toBe(504);
  held.open('k');
  await decided.opened;
  await new Promise(setImmediate);
  await expectRemaining(limiter, [1, cost - 1]);
  expect(next.mock.calls).toEqual(cost === 1 ? [[]] : []);
});

test('holds the place of a Koa handler that answers by itself until it does', async () => {
  const limit = forKoa.rateLimit({ limits: concurrency({ limit: 1 }), key, holdAfterDisconnect: '1h' });
  const [reached, closed] = [latch(), latch()];
  const app = new Koa().use(limit).use((ctx) => {
    ctx.respond = false;
    reached.open(ctx.res.on('close', () => setImmediate(closed.open)));
  });
  const client = open(await listen(createServer(app.callback())));
  const res = await reached.opened;
  client.leave();
  await closed.opened;
  expect((await limit.limiter.peek('k')).remaining).toBe(0);
  res.end();
  await expectRemaining(limit.limiter, [1]);
});

test("keeps the headers on Koa's own error responses", async () => {
  const app = new Koa().use(forKoa.rateLimit({ limits: '5/min' }));
  app.use((ctx) => ctx.throw(401, { headers: { 'www-authenticate': 'Basic' } }));
  expect(await send(await listen(createServer(app.callback())))).toMatchObject({
    status: 401,
    headers: { 'ratelimit-remaining': '4', 'www-authenticate': 'Basic' },
  });
});

test('passes on whatever a later Koa middleware throws', async () => {
  const app = new Koa().use((ctx, next) => next().catch((thrown) => Object.assign(ctx, { body: thrown })));
  app.use(forKoa.rateLimit({ limits: '5/min' })).use(() => Promise.reject('no error'));
  expect((await send(await listen(createServer(app.callback())))).body).toBe('no error');
});

test('limits Express routes one by one', async () => {
  const app = express();
  for (const path of ['/a', '/b']) app.get(path, forExpress.rateLimit({ limits: '1/hour' }), (_req, res) => res.end());
  const url = await listen(createServer(app));
  expect([...(await statuses(`${url}/a`, times(2))), (await send(`${url}/b`)).status]).toEqual([200, 429, 200]);
});

test('reports the binding limit when middlewares from two copies of the package are stacked', async () => {
  vi.resetModules();
  const copy = await import('headgate/express');
  expect(copy.rateLimit).not.toBe(forExpress.rateLimit);
  const app = express().use(forExpress.rateLimit({ limits: '5/min' }), copy.rateLimit({ limits: '100/min' }));
  expect((await send(await listen(createServer(app)))).headers['ratelimit-limit']).toBe('5');
});
