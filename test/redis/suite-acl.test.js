import { readFileSync } from 'node:fs';
import { redisStore } from 'headgate/redis';
import { afterAll, beforeAll } from 'vitest';
import { storeSuite } from '../suite/index.js';
import { clientNamed } from '../support/clients.js';
import { startRedis } from '../support/redis-server.js';
import { freshPrefix, PATIENT } from './harness.js';

let server;
let connection;

beforeAll(async () => {
  const docs = readFileSync(new URL('../../docs/production.md', import.meta.url), 'utf8');
  server = await startRedis();
  await server.command(.../^ACL SETUSER .*/m.exec(docs)[0].split(' '));
  connection = await clientNamed('node-redis 6').connect(server, { username: 'headgate', password: 'your-password' });
});

afterAll(async () => {
  await connection?.close();
  await server?.stop();
});

storeSuite('as the user that the docs give', (options) =>
  redisStore({ client: connection.client, prefix: `hg:${freshPrefix()}`, ...PATIENT, ...options }),
);
