// The store suite and the model on each client but a pg Pool, which `npm test` has.
import { describe, expect, it } from 'vitest';
import { startPgBouncer, urlOf } from '../support/postgres-server.js';
import { NETWORK_CLIENTS, startPGlite } from './clients.js';
import { expectFlatTable, shared, sharedPostgres } from './harness.js';
import { suiteAndModel } from './suite.js';

const server = sharedPostgres();
const bouncer = shared(() => startPgBouncer(server));

describe.each([
  ['a pg Client', 'directly', server],
  ['postgres.js 4', 'directly', server],
  ['postgres.js 3', 'directly', server],
  ['a pg Pool', 'behind PgBouncer', bouncer],
])('%s, %s', (name, _, target) => {
  const connection = shared(() => NETWORK_CLIENTS[name](urlOf(target)));
  suiteAndModel('PostgreSQL', connection, 4);
});

describe('PGlite', () => {
  const database = shared(startPGlite);
  suiteAndModel('PostgreSQL', database, 4);

  it('is vacuumed, since it has no autovacuum', async () => {
    const table = await expectFlatTable(database, 10_400);
    const [{ reltuples }] = await database.query(`SELECT reltuples FROM pg_class WHERE relname = '${table}'`);
    // It is -1 until a VACUUM has counted the rows.
    expect(reltuples).toBeGreaterThanOrEqual(0);
  });
});
