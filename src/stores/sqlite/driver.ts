import type { StoreDriver, Write } from '../custom/driver.ts';
import { SweepPace } from '../custom/sql.ts';
import { type Connection, isBusy } from './connection.ts';
import { Lock } from './lock.ts';
import { bytesOf, createTable, hasTable, prepareStatements, type Row, type Statements } from './table.ts';
import { useWalIfEmpty } from './wal.ts';

type Change = Parameters<StoreDriver['update']>[1];

const IDS_PER_PAGE = 256;
/** Sorts after every character of an id. */
const PAST_ALL_IDS = '\x7f';
/** It gives up just before the store would, so that the error says what was in the way. */
const SHARE_OF_TIMEOUT = 0.9;

export class SqliteDriver implements StoreDriver {
  private readonly connection: Connection;
  private readonly table: string;
  private readonly createsTable: boolean;
  private readonly lock: Lock;
  private readonly pace = new SweepPace();
  private statements: Statements | undefined;

  constructor(connection: Connection, options: { table: string; createTable: boolean }, timeoutMs: number) {
    this.connection = connection;
    this.table = options.table;
    this.createsTable = options.createTable;
    this.lock = new Lock(connection, timeoutMs * SHARE_OF_TIMEOUT);
  }

  update(ids: string[], change: Change): Promise<void> {
    return this.withTable((statements) => this.lock.inTransaction(() => this.apply(statements, ids, change)));
  }

  list(prefix: string, cursor: string = prefix): Promise<{ ids: string[]; cursor: string | undefined }> {
    return this.withTable(({ list }) => {
      const ids = list.all(cursor, prefix + PAST_ALL_IDS, IDS_PER_PAGE + 1).map(({ id }) => id);
      return { cursor: ids.length > IDS_PER_PAGE ? ids.pop() : undefined, ids };
    });
  }

  private apply(statements: Statements, ids: readonly string[], change: Change): void {
    const rows = ids.map((id) => statements.read.get(id) ?? undefined);
    const nowMs = Date.now();
    const writes = change(
      rows.map((row) => row && bytesOf(row)),
      nowMs,
    );
    for (let index = 0; index < ids.length; index++) this.write(statements, ids[index], rows[index], writes[index]);
    const maxSwept = this.pace.take();
    if (maxSwept > 0) this.pace.noteSwept(Number(statements.sweep.run(nowMs, maxSwept).changes));
  }

  private write(statements: Statements, id: string, row: Row | undefined, write: Write): void {
    if (write === 'keep') return;
    if (write === 'delete') {
      if (row !== undefined) statements.remove.run(row.rowid);
      return;
    }
    const expiresAtMs = write.expiresAtMs <= Number.MAX_SAFE_INTEGER ? Math.ceil(write.expiresAtMs) : null;
    if (row === undefined) {
      statements.insert.run(id, expiresAtMs, write.bytes);
      this.pace.noteInserted(1);
    } else if (row.expiresAtMs === expiresAtMs) statements.writeKeepingExpiry.run(write.bytes, row.rowid);
    else statements.write.run(expiresAtMs, write.bytes, row.rowid);
  }

  private withTable<Result>(work: (statements: Statements) => Result): Promise<Result> {
    return this.lock.whenFree(() => {
      try {
        this.statements ??= this.setUp();
        return work(this.statements);
      } catch (error) {
        // The table may have been dropped.
        if (!isBusy(error)) this.statements = undefined;
        throw error;
      }
    });
  }

  private setUp(): Statements {
    const { connection, table } = this;
    if (this.createsTable && !hasTable(connection, table)) {
      useWalIfEmpty(connection);
      this.lock.inTransaction(() => createTable(connection, table));
    }
    return prepareStatements(connection, table);
  }
}
