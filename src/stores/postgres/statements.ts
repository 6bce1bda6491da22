// The SQL. Values are written into it, since a message with parameters can hold only one statement, and a prepared
// statement is session state, which PgBouncer does not keep.
import type { Write } from '../custom/driver.ts';
import type { Sql } from './clients/adapter.ts';
import { fromHex, toHex } from './hex.ts';

/** Rows as they were at one moment. The lists are in the order of `ids`. */
export interface Snapshot {
  ids: string[];
  values: (Uint8Array | undefined)[];
  /** The transaction that wrote each value, or '' where there is none. */
  versions: string[];
  nowMs: number;
}

const MAX_SETTING_MS = 2 ** 31 - 1;
const NOW_MS = 'floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint';
const OVERWRITE = 'ON CONFLICT (id) DO UPDATE SET value = excluded.value, expires_at_ms = excluded.expires_at_ms';

/** An E string means the same whatever `standard_conforming_strings` is. */
const literal = (text: string): string => `E'${text.replace(/['\\]/g, '$&$&')}'`;
const timestamp = (ms: number): string => `'${new Date(ms).toISOString()}'`;
/** No id holds a space. */
const arrayOf = (words: string[]): string => `string_to_array(${literal(words.join(' '))}, ' ')`;

/** Whatever the default is: a stricter level would fail a statement that had waited for a row. */
export const READ_COMMITTED = 'SET TRANSACTION ISOLATION LEVEL READ COMMITTED';

/** Without it, the server would go on waiting for a lock after this process had closed the connection. */
export const limitLockWait = (ms: number): Sql => `SET LOCAL lock_timeout = ${Math.min(ms, MAX_SETTING_MS)}`;

/** Has the server close the connection, and so free its locks, if this process freezes. */
export const limitIdleness = (ms: number): Sql => `SET LOCAL idle_in_transaction_session_timeout = ${ms}`;

/** Gives the table's name with its schema, or no row if the search path finds no such table. */
export const findTable = (table: string): Sql =>
  `SELECT format('%I.%I', nspname, relname) FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
   WHERE pg_class.oid = to_regclass(${literal(table)})`;

/** The spare room in each page lets a row be rewritten there, without touching the indexes. */
export const createTable = (table: string): Sql =>
  `CREATE TABLE ${table} (
     id text COLLATE "C" PRIMARY KEY, value bytea, expires_at_ms double precision NOT NULL
   ) WITH (fillfactor = 70);
   CREATE INDEX ON ${table} (expires_at_ms)`;

/**
 * Locks rows, always in the same order, so that no two transactions can deadlock. A row that is not there cannot be
 * locked, so one with no value is put in its place. Such a row counts as absent, and as expired.
 */
export const lock = (table: string, ids: string[]): Sql =>
  `INSERT INTO ${table} (id, expires_at_ms) SELECT unnest(${arrayOf([...ids].sort())}), 0
   ON CONFLICT (id) DO UPDATE SET value = NULL WHERE false`;

/** The clock is read after the rows, so it is never behind the time that one of them was written with. */
export function read(table: string, ids: string[]): Sql {
  const rowOf = (id: string): string =>
    `coalesce((SELECT xmin::text || ':' || encode(value, 'hex') FROM ${table} AS stored WHERE id = ${id}), '')`;
  if (ids.length === 1) return `SELECT ${rowOf(literal(ids[0]))} || ' ' || ${NOW_MS}`;
  return `SELECT string_agg(${rowOf('wanted')}, ' ' ORDER BY place) || ' ' || ${NOW_MS}
    FROM unnest(${arrayOf(ids)}) WITH ORDINALITY AS ids (wanted, place)`;
}

export function snapshotOf(ids: string[], reply: string): Snapshot {
  const rows = reply.split(' ');
  const nowMs = Number(rows.pop());
  return {
    ids,
    values: rows.map((row) => (row === '' ? undefined : fromHex(row.slice(row.indexOf(':') + 1)))),
    versions: rows.map((row) => row.slice(0, row.indexOf(':'))),
    nowMs,
  };
}

export const changesAnything = ({ values }: Snapshot, writes: Write[]): boolean =>
  writes.some((write, index) => write !== 'keep' && (write !== 'delete' || values[index] !== undefined));

/** The statements that make the writes to locked rows if `condition` holds, and remove what `lock` put in. */
function changes(table: string, { ids, values }: Snapshot, writes: Write[], condition: string): Sql[] {
  const savedIds: string[] = [];
  const hexes: string[] = [];
  const expiries: number[] = [];
  const droppedIds: string[] = [];
  writes.forEach((write, index) => {
    if (typeof write === 'object') {
      savedIds.push(ids[index]);
      hexes.push(`"${toHex(write.bytes)}"`);
      expiries.push(write.expiresAtMs);
    } else if (write === 'delete' || values[index] === undefined) droppedIds.push(ids[index]);
  });
  // An upsert goes by the index whatever the statistics say. An UPDATE with a join might scan the table.
  const save = `INSERT INTO ${table} AS stored (id, value, expires_at_ms) SELECT id, decode(hex, 'hex'), expiry
    FROM unnest(${arrayOf(savedIds)}, '{${hexes}}'::text[], '{${expiries}}'::float8[]) AS saved (id, hex, expiry)
    WHERE ${condition} ${OVERWRITE}`;
  const drop = `DELETE FROM ${table} WHERE id = ANY (${arrayOf(droppedIds)}) AND ${condition}`;
  return [...(savedIds.length > 0 ? [save] : []), ...(droppedIds.length > 0 ? [drop] : [])];
}

/** For rows that have been locked since before they were read. */
export const write = (table: string, snapshot: Snapshot, writes: Write[]): Sql =>
  changes(table, snapshot, writes, 'true').join('; ');

function writeOneIfUnchanged(table: string, id: string, version: string, write: Write, condition: string): Sql {
  const unchanged = `id = ${literal(id)} AND xmin = ${literal(version)} AND ${condition}`;
  if (typeof write !== 'object') return `DELETE FROM ${table} WHERE ${unchanged}`;
  const [value, expiry] = [`E'\\\\x${toHex(write.bytes)}'`, `'${write.expiresAtMs}'`];
  if (version !== '') return `UPDATE ${table} SET value = ${value}, expires_at_ms = ${expiry} WHERE ${unchanged}`;
  return `INSERT INTO ${table} AS stored (id, value, expires_at_ms) SELECT ${literal(id)}, ${value}, ${expiry}
    WHERE ${condition} ${OVERWRITE} WHERE stored.value IS NULL`;
}

/**
 * Makes all the writes and gives their version, or makes none if any row has changed since the snapshot. With
 * `arrivalMs`, it also makes none unless the database's time is between the snapshot's and that.
 */
export function writeIfUnchanged(table: string, snapshot: Snapshot, writes: Write[], arrivalMs?: number): Sql {
  const { ids, versions, nowMs } = snapshot;
  const isOnTime =
    arrivalMs === undefined ? 'true' : `now() >= ${timestamp(nowMs)} AND now() <= ${timestamp(arrivalMs)}`;
  if (ids.length === 1)
    return `${writeOneIfUnchanged(table, ids[0], versions[0], writes[0], isOnTime)} RETURNING xmin::text`;
  const steps = changes(table, snapshot, writes, 'EXISTS (TABLE unchanged)');
  // Rows that are all there can be locked and compared in one pass, in the same order as `lock` takes them.
  const areAllThere = !versions.includes('');
  // A space sorts before any character of an id.
  const seen = ids.map((id, index) => `${id} ${versions[index]}`).sort();
  return `${areAllThere ? '' : `${lock(table, ids)};`}
    WITH unchanged AS (
      SELECT WHERE ${isOnTime} AND NOT EXISTS (
        SELECT FROM unnest(string_to_array(${literal(seen.join('\n'))}, E'\\n')) AS seen
        WHERE split_part(seen, ' ', 2) <> coalesce((
          SELECT xmin::text FROM ${table} AS stored WHERE id = split_part(seen, ' ', 1) AND value IS NOT NULL
          ${areAllThere ? 'FOR NO KEY UPDATE' : ''}
        ), '')
      )
    ), ${steps.map((step, index) => `step${index} AS (${step})`)}
    SELECT (txid_current() % ${2 ** 32})::text FROM unchanged`;
}

/** Deletes up to `count` expired rows and gives their number. It waits for no row, so it cannot deadlock, nor for the disk. */
export const sweep = (table: string, count: number): Sql =>
  `SET LOCAL synchronous_commit = off;
   WITH swept AS (
     DELETE FROM ${table} WHERE id = ANY (ARRAY(
       SELECT id FROM ${table} WHERE expires_at_ms <= (SELECT ${NOW_MS})
       ORDER BY expires_at_ms LIMIT ${count} FOR UPDATE SKIP LOCKED
     )) RETURNING 1
   ) SELECT count(*)::text FROM swept`;

/** Gives up to `count` ids after `cursor`, in order, with spaces between them. */
export function list(table: string, prefix: string, cursor: string, count: number): Sql {
  // Ids are printable ASCII, and DEL comes after all of that.
  const range = `id >= ${literal(prefix)} AND id < ${literal(`${prefix}\x7f`)} AND id > ${literal(cursor)}`;
  return `SELECT array_to_string(ARRAY(
    SELECT id FROM (SELECT id COLLATE "C" AS id FROM ${table} WHERE value IS NOT NULL) AS stored
    WHERE ${range} ORDER BY id LIMIT ${count}
  ), ' ')`;
}
