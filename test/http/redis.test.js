import { createServer } from 'node:http';
import express from 'express';
import { concurrency, createLimiter } from 'headgate';
import { rateLimit } from 'headgate/express';
import { redisStore } from 'headgate/redis';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { startRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { listen, open, send, statuses, times } from './support/client.js';

async function start(options, { timeout, answer }) {
  const redis = await startRedis();
  const client = new Redis(redis.url).on('error', () => {});
  onTestFinished(() => {
    client.disconnect();
    return redis.stop();
  });
  const limiter = createLimiter({ name: 'api', limits: options.limits, store: redisStore({ client, timeout }) });
  limiter.on('degraded', () => {});
  const key = (req) => req.get('x-user');
  const server = createServer(express().use(rateLimit({ limiter, key, count: options.count }), answer));
  return { redis, limiter, server, url: await listen(server) };
}

test.each([
  ['killed', 'kill', 'restart'],
  ['frozen', 'freeze', 'thaw'],
])('Express keeps serving and limiting with Redis %s, and goes back to it', async (_state, fault, repair) => {
  const answer = (req, res) => res.end(req.rateLimit.degraded ? 'local' : 'redis');
  const { redis, url } = await start({ limits: '2/hour' }, { timeout: 200, answer });
  let users = 0;
  const isOnRedis = async () => (await send(url, { 'x-user': `user ${++users}` })).body === 'redis';
  await until('Redis decides', isOnRedis);

  await redis[fault]();
  expect(await send(url)).toMatchObject({ status: 200, body: 'local', headers: { 'ratelimit-remaining': '1' } });
  expect(await statuses(url, times(2))).toEqual([200, 429]);

  await redis[repair]();
  await until('Redis decides again', isOnRedis);
});

test('on Redis, a refund and a release land before the next request', async () => {
  const options = { limits: [concurrency({ limit: 1 }), '1/hour'], count: 'failures' };
  const answer = (req, res) => res.status(Number(req.get('x-status') ?? 200)).end();
  const { url } = await start(options, { timeout: '20s', answer });
  expect(await statuses(url, [...times(5), { 'x-status': 401 }, {}])).toEqual([...times(5, 200), 401, 429]);
});

test('the place is freed when the client leaves while Redis has yet to answer', async () => {
  const limits = [concurrency({ limit: 1 }), '5/hour'];
  const { redis, limiter, server, url } = await start({ limits }, { timeout: '20s', answer() {} });
  await limiter.peek('a');
  redis.freeze();
  const client = open(url, { 'x-user': 'a' });
  await new Promise((resolve) =>
    server.once('request', (_req, res) => {
      res.on('close', resolve);
      client.leave();
    }),
  );
  redis.thaw();
  await expect.poll(async () => (await limiter.peek('a')).limits.map(({ used }) => used)).toEqual([0, 1]);
});
