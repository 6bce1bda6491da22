// What the three clients have in common, and how each reports a lock.
import { HeadgateError } from '../../errors.ts';
import { kindOnly } from '../../limits/check.ts';

/** A `Database` of better-sqlite3 or `bun:sqlite`, or a `DatabaseSync` of `node:sqlite`. */
export interface SqliteDatabase {
  prepare(sql: string): unknown;
  exec(sql: string): unknown;
}

type Parameter = string | number | bigint | Uint8Array | null;

export interface Statement<Row = never> {
  run(...parameters: Parameter[]): { changes: number | bigint };
  /** Bun gives null for no row. */
  get(...parameters: Parameter[]): Row | null | undefined;
  all(...parameters: Parameter[]): Row[];
}

export interface Connection {
  prepare<Row = never>(sql: string): Statement<Row>;
  exec(sql: string): unknown;
  /** better-sqlite3 and Bun. */
  readonly inTransaction?: boolean;
  /** `node:sqlite`, from Node 22.16. */
  readonly isTransaction?: boolean;
  /** A flag in better-sqlite3, and a method in `node:sqlite`. */
  readonly open?: unknown;
  readonly isOpen?: boolean;
}

const SQLITE_BUSY = 5;
const SQLITE_LOCKED = 6;

export function checkDatabase(database: unknown): Connection {
  const has = (method: string): boolean => typeof (database as Record<string, unknown> | null)?.[method] === 'function';
  // `all` marks the packages sqlite3 and sqlite, whose calls are asynchronous.
  if (has('prepare') && has('exec') && has('close') && !has('all')) return database as Connection;
  const found = has('all') ? "another package's database" : kindOnly(database);
  throw new HeadgateError(
    'INVALID_CONFIG',
    `database must be an open database of better-sqlite3, node:sqlite or bun:sqlite, but is ${found}. Write, for example, database: new Database('limits.db').`,
  );
}

/** False where the client does not say. */
export const isClosed = (connection: Connection): boolean => connection.open === false || connection.isOpen === false;

/** False where the client does not say. */
export const isInTransaction = (connection: Connection): boolean =>
  connection.inTransaction ?? connection.isTransaction ?? false;

/** Whether another connection has the file, or the application is in the middle of using this one. */
export function isBusy(error: unknown): boolean {
  const { code, errcode = 0, message } = error as { code?: unknown; errcode?: number; message?: unknown };
  // The low byte is the kind of error, and the rest a detail.
  const kind = errcode & 0xff;
  if (kind === SQLITE_BUSY || kind === SQLITE_LOCKED || /^SQLITE_(BUSY|LOCKED)/.test(String(code))) return true;
  return /within a transaction|connection is busy executing a query/.test(String(message));
}
