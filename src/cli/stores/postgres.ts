// Makes a PostgreSQL client from a URL, with whichever package is installed.
import { postgresStore } from '../../stores/postgres/index.ts';
import { type Client, type ErrorListener, loadPackage } from './client.ts';

/** One for decisions, and one for a listing or for a connection that is stuck. */
const MAX_CONNECTIONS = 2;
const CONNECT_TIMEOUT_S = 5;
const RETRY_AFTER_S = 0.25;

export function connectPostgres(url: string, cwd: string, onError: ErrorListener): Client {
  const [name, loaded] = loadPackage(['pg', 'postgres'], cwd);
  const driver = loaded.default ?? loaded;
  const client =
    name === 'pg'
      ? new driver.Pool({
          connectionString: url,
          max: MAX_CONNECTIONS,
          connectionTimeoutMillis: CONNECT_TIMEOUT_S * 1000,
          // A new connection can take longer than a decision may.
          idleTimeoutMillis: 0,
        }).on('error', onError)
      : driver(url, {
          max: MAX_CONNECTIONS,
          connect_timeout: CONNECT_TIMEOUT_S,
          backoff: RETRY_AFTER_S,
          // For PgBouncer.
          prepare: false,
          // It would print them to standard output.
          onnotice: () => {},
        });
  return {
    makeStore: (options) => postgresStore({ client, ...options }),
    close: () => (name === 'pg' ? client.end() : client.end({ timeout: 0 })),
  };
}
