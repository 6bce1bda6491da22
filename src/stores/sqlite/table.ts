// The store's table, and every statement on it.
import { Buffer } from 'node:buffer';
import { quoteName } from '../custom/sql.ts';
import type { Connection, Statement } from './connection.ts';

/** Integers are BigInts on a connection that is set to read them so. */
export interface Row {
  rowid: number | bigint;
  expiresAtMs: number | bigint | null;
  value: string | Uint8Array;
}

/**
 * A short value is read as hex, since a client takes longer to allocate a buffer than to find the row. Any column can
 * hold any type, so a damaged value is cast for the store to find fault with.
 */
const VALUE = 'CASE WHEN length(value) <= 512 THEN hex(value) ELSE CAST(value AS BLOB) END';

export const bytesOf = ({ value }: Row): Uint8Array => (typeof value === 'string' ? Buffer.from(value, 'hex') : value);

export interface Statements {
  read: Statement<Row>;
  insert: Statement;
  write: Statement;
  /** Naming a column in an UPDATE rewrites its index entry, even if the value is the same. */
  writeKeepingExpiry: Statement;
  remove: Statement;
  sweep: Statement;
  list: Statement<{ id: string }>;
}

export function prepareStatements(connection: Connection, table: string): Statements {
  const name = quoteName(table);
  const prepare = <Result>(sql: string): Statement<Result> => connection.prepare(sql);
  return {
    read: prepare(`SELECT rowid AS rowid, expires_at_ms AS expiresAtMs, ${VALUE} AS value FROM ${name} WHERE id = ?`),
    insert: prepare(`INSERT INTO ${name} (id, expires_at_ms, value) VALUES (?, ?, ?)`),
    write: prepare(`UPDATE ${name} SET expires_at_ms = ?, value = ? WHERE rowid = ?`),
    writeKeepingExpiry: prepare(`UPDATE ${name} SET value = ? WHERE rowid = ?`),
    remove: prepare(`DELETE FROM ${name} WHERE rowid = ?`),
    sweep: prepare(`DELETE FROM ${name} WHERE rowid IN (SELECT rowid FROM ${name} WHERE expires_at_ms < ? LIMIT ?)`),
    list: prepare(`SELECT id AS id FROM ${name} WHERE id >= ? AND id < ? ORDER BY id LIMIT ?`),
  };
}

export function hasTable(connection: Connection, table: string): boolean {
  const sql = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE";
  return connection.prepare(sql).all(table).length > 0;
}

/**
 * Inside a transaction. Another process may have been first. The table has rowids, since in one without
 * them a search reads the whole of each long value that it passes.
 */
export function createTable(connection: Connection, table: string): void {
  const name = quoteName(table);
  connection.exec(
    `CREATE TABLE IF NOT EXISTS ${name} (id TEXT NOT NULL PRIMARY KEY, expires_at_ms INTEGER, value BLOB NOT NULL)`,
  );
  connection.exec(`CREATE INDEX IF NOT EXISTS ${quoteName(`${table}_expiry`)} ON ${name} (expires_at_ms)`);
}
