import { HeadgateError } from '../../errors.ts';
import { describe } from '../../limits/check.ts';
import { checkSqlOptions, readTableOptions, type SqlOptions } from '../custom/sql.ts';
import { DriverStore } from '../custom/store.ts';
import { readSharedOptions } from '../shared/options.ts';
import type { Store } from '../types.ts';
import { checkDatabase, isClosed, type SqliteDatabase } from './connection.ts';
import { SqliteDriver } from './driver.ts';

/** The options of `sqliteStore`. */
export interface SqliteStoreOptions extends SqlOptions {
  /** Your own database: of better-sqlite3, `node:sqlite` or `bun:sqlite`. It is never closed. */
  database: SqliteDatabase;
}

const CODE = 'INVALID_CONFIG';

/** A store in a SQLite file, shared by every process that opens it. Making one does no I/O. */
export function sqliteStore(options: SqliteStoreOptions): Store {
  checkSqlOptions(options, 'database', 'sqliteStore');
  const connection = checkDatabase(options.database);
  const tableOptions = readTableOptions(options);
  if (/^sqlite_/i.test(`${tableOptions.table}_`)) {
    const advice = "SQLite keeps such names for itself. Write, for example, table: 'rate_limits'.";
    const problem = `table must not be sqlite or start with sqlite_, but is ${describe(tableOptions.table)}`;
    throw new HeadgateError(CODE, `${problem}. ${advice}`);
  }
  const settings = readSharedOptions(options);
  return new DriverStore(new SqliteDriver(connection, tableOptions, settings.timeoutMs), settings, {
    kind: 'sqlite',
    name: 'SQLite',
    isClosed: () => isClosed(connection),
  });
}
