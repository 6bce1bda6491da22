import { HeadgateError } from '../../errors.ts';
import { kindOnly } from '../../limits/check.ts';
import type { Adapter } from './clients/adapter.ts';
import { type PgClient, type PgPool, pgClientAdapter, pgPoolAdapter } from './clients/pg.ts';
import { type PGlite, pgliteAdapter } from './clients/pglite.ts';
import { type PostgresJs, postgresJsAdapter } from './clients/postgres-js.ts';

export type PostgresClient = PgPool | PgClient | PostgresJs | PGlite;

/** Tells clients apart by what they have, since a bundler may rename their classes. */
export function adapterFor(client: unknown): Adapter {
  const has = (...names: string[]): boolean => names.every((name) => name in Object(client));
  if (has('connect', 'query', 'totalCount')) return pgPoolAdapter(client as PgPool);
  if (has('connect', 'query', 'getTypeParser')) return pgClientAdapter(client as PgClient);
  if (has('unsafe', 'begin', 'end')) return postgresJsAdapter(client as PostgresJs);
  if (has('exec', 'transaction', 'waitReady')) return pgliteAdapter(client as PGlite);
  const rule = 'client must be a Pool or Client of pg, the sql of postgres.js, or a PGlite';
  const advice = has('then') ? 'Await it first.' : 'Write, for example, client: new pg.Pool({ connectionString }).';
  // Only its kind is shown, since a connection string holds a password.
  throw new HeadgateError('INVALID_CONFIG', `${rule}, but is ${kindOnly(client)}. ${advice}`);
}
