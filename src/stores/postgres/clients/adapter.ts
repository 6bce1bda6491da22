/** The text of one message to PostgreSQL. Of its statements only the last may return rows: one, with one text value. */
export type Sql = string;

/** A transaction that stays open while this process decides what to write. */
export interface Transaction {
  opening: Sql;
  /** Takes the reply to `opening`, and gives the last statements, or nothing if there is nothing to commit. */
  finish(reply: string): Sql | undefined;
  /** Called just before the commit is sent. */
  onCommit(): void;
}

/** One use of the application's client, from its first query to its last. */
export interface Session {
  /** Runs statements as a transaction of their own, in one round trip. Gives their value, or '' if they have none. */
  run(sql: Sql): Promise<string>;
  /** Runs it under READ COMMITTED. If it fails, it is rolled back. */
  transact(transaction: Transaction): Promise<void>;
  release(): void;
  /** Closes the connection, where the client allows that and can make another. `release` still follows. */
  destroy?(): void;
}

/** What differs between clients. */
export interface Adapter {
  open(): Promise<Session>;
  isClosed(): boolean;
  /** `pool` makes new connections, `single` has just one for good, and `embedded` is a database in this process. */
  kind: 'pool' | 'single' | 'embedded';
}

export const codeOf = (error: unknown): unknown => (error as { code?: unknown } | undefined)?.code;
