import type { Adapter, Session, Sql, Transaction } from './adapter.ts';

/** A `Client` of `pg`. */
export interface PgClient {
  query(...args: never[]): unknown;
  connect(): unknown;
  on(event: 'error', listener: (error: Error) => void): unknown;
}

/** A `Pool` of `pg`. */
export interface PgPool {
  connect(): Promise<unknown>;
  readonly totalCount: number;
}

interface Result {
  rows: string[][];
}

interface Client {
  query(config: object): Promise<Result | Result[]>;
  on(event: 'error', listener: (error: Error) => void): unknown;
  off(event: 'error', listener: (error: Error) => void): unknown;
  release(isBroken?: boolean): void;
  /** 'T' inside a transaction, and 'E' inside a failed one. Older versions lack it. */
  getTransactionStatus?(): string | null;
  _ending?: boolean;
}

/** In place of the application's type parsers. */
const AS_TEXT = { getTypeParser: () => String };

/** Runs queries on one connection, and keeps track of the state that they leave it in. */
class Connection {
  private readonly client: Client;
  private lostBy: Error | undefined;
  hasFailed = false;
  isInTransaction = false;

  /** The listener for the client's 'error' event, which would otherwise end the process. */
  readonly onError = (error: Error): void => {
    this.lostBy ??= error;
    this.hasFailed = true;
  };

  constructor(client: Client) {
    this.client = client;
    client.on('error', this.onError);
  }

  async run(text: Sql): Promise<string> {
    if (this.lostBy) throw this.lostBy;
    try {
      const results = await this.client.query({ text, rowMode: 'array', types: AS_TEXT });
      return (Array.isArray(results) ? (results.at(-1) as Result) : results).rows[0]?.[0] ?? '';
    } catch (error) {
      this.hasFailed = true;
      throw error;
    }
  }

  async transact({ opening, finish, onCommit }: Transaction): Promise<void> {
    this.isInTransaction = true;
    try {
      const closing = finish(await this.run(`BEGIN ISOLATION LEVEL READ COMMITTED; ${opening}`));
      if (closing === undefined) return;
      if (this.lostBy) throw this.lostBy;
      onCommit();
      await this.run(`${closing}; COMMIT`);
      this.isInTransaction = false;
    } finally {
      // If this fails too, `isInTransaction` keeps the connection from being used as it is.
      await this.rollBack().catch(() => {});
    }
  }

  async rollBack(): Promise<void> {
    if (!this.isInTransaction) return;
    await this.run('ROLLBACK');
    this.isInTransaction = false;
  }
}

interface Pool {
  connect(callback: (error: Error | undefined, client: Client) => void): Promise<Client> | undefined;
}

function sessionOn(client: Client): Session {
  const connection = new Connection(client);
  let isReleased = false;
  function release(isBroken: boolean): void {
    if (isReleased) return;
    isReleased = true;
    client.release(isBroken);
    client.off('error', connection.onError);
  }
  return {
    run: (sql) => connection.run(sql),
    transact: (transaction) => connection.transact(transaction),
    // As `pool.query` does after any error. After a failover, a new connection finds the new primary.
    release: () => release(connection.hasFailed),
    destroy: () => release(true),
  };
}

export function pgPoolAdapter(pool: PgPool): Adapter {
  return {
    kind: 'pool',
    isClosed: () => (pool as { ending?: boolean }).ending === true,
    // By callback: the pool has just removed its 'error' listener, and an error may be next in the same read.
    open: () =>
      new Promise((resolve, reject) => {
        let session: Session | undefined;
        const take = (client: Client): void => {
          session ??= sessionOn(client);
          resolve(session);
        };
        const promise = (pool as Pool).connect((error, client) => (error ? reject(error) : take(client)));
        // A wrapper of the pool may ignore the callback.
        promise?.then((client) => client && take(client)).catch(reject);
      }),
  };
}

/** The store's COMMIT would commit the application's work, and the application's ROLLBACK would undo charges. */
function checkNoTransaction(client: Client): void {
  const status = client.getTransactionStatus?.();
  if (status !== 'T' && status !== 'E') return;
  throw new Error('The application has a transaction open on the same connection. Give the store the pool instead');
}

/** Stores that are given the same client take turns on it. */
const adaptersByClient = new WeakMap<PgClient, Adapter>();

export function pgClientAdapter(given: PgClient): Adapter {
  const client = given as unknown as Client;
  let connection: Connection | undefined;
  let lastTurn: Promise<void> = Promise.resolve();
  const adapter: Adapter = adaptersByClient.get(given) ?? {
    kind: 'single',
    isClosed: () => client._ending === true,
    async open(): Promise<Session> {
      connection ??= new Connection(client);
      const own = connection;
      const turnBefore = lastTurn;
      let release = (): void => {};
      lastTurn = new Promise((resolve) => {
        release = resolve;
      });
      await turnBefore;
      try {
        await own.rollBack();
        checkNoTransaction(client);
      } catch (error) {
        release();
        throw error;
      }
      return { run: (sql) => own.run(sql), transact: (transaction) => own.transact(transaction), release };
    },
  };
  adaptersByClient.set(given, adapter);
  return adapter;
}
