import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';
import { afterAll, beforeAll } from 'vitest';
import { storeSuite } from '../suite/index.js';
import { startRedis } from '../support/redis-server.js';

let server;
let client;
let stores = 0;

beforeAll(async () => {
  server = await startRedis();
  client = new Redis(server.url);
});

afterAll(async () => {
  client?.disconnect();
  await server?.stop();
});

storeSuite('Redis', (options) => redisStore({ client, prefix: `suite${stores++}`, timeout: '30s', ...options }));
