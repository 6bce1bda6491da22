// Compiled with Redis's clients by test/redis/types.check.js, never run.
import { PGlite } from '@electric-sql/pglite';
import type { PGliteWorker } from '@electric-sql/pglite/worker';
import { postgresStore } from 'headgate/postgres';
import pg from 'pg';
import postgres from 'postgres';
import postgres3 from 'postgres3';

declare const worker: PGliteWorker;

postgresStore({ client: new pg.Pool(), table: 'limits', createTable: false, timeout: '1s' });
postgresStore({ client: new pg.Client() });
postgresStore({ client: await new pg.Pool().connect() });
postgresStore({ client: postgres() });
postgresStore({ client: postgres3({ types: { bigint: postgres3.BigInt } }) });
postgresStore({ client: await PGlite.create() });
postgresStore({ client: worker });

// @ts-expect-error A URL is not a client.
postgresStore({ client: 'postgres://127.0.0.1/app' });
// @ts-expect-error It must be awaited.
postgresStore({ client: PGlite.create() });
// @ts-expect-error The class is not an instance.
postgresStore({ client: pg.Pool });
