import { HeadgateError } from '../../errors.ts';
import { describe } from '../../limits/check.ts';
import { checkSqlOptions, readTableOptions, type SqlOptions } from '../custom/sql.ts';
import { DriverStore } from '../custom/store.ts';
import { readSharedOptions } from '../shared/options.ts';
import type { Store } from '../types.ts';
import { adapterFor, type PostgresClient } from './clients.ts';
import { PostgresDriver } from './driver.ts';
import { Table } from './table.ts';

/** The options of `postgresStore`. */
export interface PostgresStoreOptions extends SqlOptions {
  /**
   * Your own client: a Pool or Client of `pg`, the `sql` of postgres.js, or a PGlite. It is never closed. A pool may be
   * the application's, but a single connection must be the store's alone.
   */
  client: PostgresClient;
}

/** PostgreSQL cuts longer names short, which would give two names one table. */
const MAX_NAME_BYTES = 63;

/** A store on PostgreSQL, shared by every process that uses it. Making one does no I/O. */
export function postgresStore(options: PostgresStoreOptions): Store {
  checkSqlOptions(options, 'client', 'postgresStore');
  const adapter = adapterFor(options.client);
  const { table, createTable } = readTableOptions(options);
  if (new TextEncoder().encode(table).length > MAX_NAME_BYTES) {
    const rule = `table must be at most ${MAX_NAME_BYTES} bytes, as PostgreSQL's names are`;
    throw new HeadgateError('INVALID_CONFIG', `${rule}, but is ${describe(table)}. Shorten it.`);
  }
  const settings = readSharedOptions(options);
  const driver = new PostgresDriver(adapter, new Table(table, createTable), settings.timeoutMs);
  return new DriverStore(driver, settings, { kind: 'postgres', name: 'PostgreSQL', isClosed: adapter.isClosed });
}
