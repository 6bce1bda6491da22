import Redis from 'ioredis';
import { afterAll, beforeAll } from 'vitest';
import { startRedis } from './redis-server.js';

/** Starts one Redis for the calling file or `describe`. Its `url` and an ioredis `client` are there once tests run. */
export function sharedRedis() {
  const redis = {};
  let server;
  beforeAll(async () => {
    server = await startRedis();
    redis.url = server.url;
    redis.client = new Redis(server.url);
  });
  afterAll(async () => {
    redis.client?.disconnect();
    await server?.stop();
  });
  return redis;
}
