import { join } from 'node:path';
import { sqliteStore } from 'headgate/sqlite';
import { RateLimiterSQLite } from 'rate-limiter-flexible';
import { openDatabase } from '../test/sqlite/client/index.js';

/** Opens a contender's own file, and gives the means to put either library on it. */
export function connect({ folder }) {
  const database = openDatabase(join(folder, `${process.pid}.db`));
  database.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL');
  return {
    makeStore: (options) => sqliteStore({ database, ...options }),
    makeFlexible: (options) =>
      new Promise((resolve, reject) => {
        const settings = { ...options, storeClient: database, storeType: 'better-sqlite3', tableName: 'flexible' };
        const limiter = new RateLimiterSQLite(settings, (error) => (error ? reject(error) : resolve(limiter)));
      }),
  };
}
