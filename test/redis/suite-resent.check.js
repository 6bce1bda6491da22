import { redisStore } from 'headgate/redis';
import { afterAll, beforeAll } from 'vitest';
import { storeSuite } from '../suite/index.js';
import { clientNamed } from '../support/clients.js';
import { startRedis } from '../support/redis-server.js';
import { freshPrefix, PATIENT, sendingTwice } from './harness.js';

let server;
let connection;

beforeAll(async () => {
  server = await startRedis();
  connection = await clientNamed('ioredis 6').connect(server);
  sendingTwice(connection.client);
});

afterAll(async () => {
  await connection?.close();
  await server?.stop();
});

storeSuite('with every batch delivered twice', (options) =>
  redisStore({ client: connection.client, prefix: freshPrefix(), ...PATIENT, ...options }),
);
