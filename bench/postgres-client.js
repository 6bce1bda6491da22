import { postgresStore } from 'headgate/postgres';
import pg from 'pg';
import { RateLimiterPostgres } from 'rate-limiter-flexible';

/** Makes a contender's own pool of ten connections, and gives the means to put either library on it. */
export function connect({ url }) {
  const client = new pg.Pool({ connectionString: url });
  const table = `table${process.pid}`;
  return {
    makeStore: (options) => postgresStore({ client, table, ...options }),
    makeFlexible: (options) =>
      new Promise((resolve, reject) => {
        const settings = { ...options, storeClient: client, storeType: 'pool', tableName: table };
        const limiter = new RateLimiterPostgres(settings, (error) => (error ? reject(error) : resolve(limiter)));
      }),
  };
}
