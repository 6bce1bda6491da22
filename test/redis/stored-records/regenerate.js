// `npm run fixture:records`. Run it only for a deliberate change of format: servers hold records of the old one.
import { writeFileSync } from 'node:fs';
import { clientNamed } from '../../support/clients.js';
import { startRedis } from '../../support/redis-server.js';
import { readRecords } from './dump.js';
import { KINDS, setUpKind } from './kinds.js';

const server = await startRedis();
const { client, close } = await clientNamed('ioredis 6').connect(server);
const fixture = {};
for (const name of Object.keys(KINDS)) {
  await client.flushall();
  await setUpKind(client, name).write();
  fixture[name] = await readRecords(client);
}
await close();
await server.stop();
writeFileSync(new URL('fixture.json', import.meta.url), `${JSON.stringify(fixture, null, 2)}\n`);
console.log(`Wrote ${Object.keys(fixture).length} kinds of record.`);
