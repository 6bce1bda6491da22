// `npm run fixture:records` adds the kinds that the fixture lacks. Those that it has stay as they were released, since
// servers hold such records: delete one from it only for a deliberate change of format.
import { readFileSync, writeFileSync } from 'node:fs';
import { extendPath } from '../../../scripts/setup/programs.js';
import { importRelease } from '../../package/release.js';
import { clientNamed } from '../../support/clients.js';
import { startRedis } from '../../support/redis-server.js';
import { readRecords } from './dump.js';
import { KINDS, setUpKind } from './kinds.js';

const FIXTURE = new URL('fixture.json', import.meta.url);
const firstRelease = async () => ({ ...(await importRelease('headgate')), ...(await importRelease('headgate/redis')) });

extendPath();
const server = await startRedis();
const { client, close } = await clientNamed('ioredis 6').connect(server);
const fixture = JSON.parse(readFileSync(FIXTURE, 'utf8'));
const missing = Object.keys(KINDS).filter((name) => !fixture[name]);
for (const name of missing) {
  await client.flushall();
  await setUpKind(client, name, {}, KINDS[name].isOfFirstRelease ? await firstRelease() : undefined).write();
  fixture[name] = await readRecords(client);
}
await close();
await server.stop();
writeFileSync(FIXTURE, `${JSON.stringify(fixture, null, 2)}\n`);
console.log(`Added ${missing.length} kinds of record.`);
