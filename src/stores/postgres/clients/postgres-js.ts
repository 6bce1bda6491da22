import { monotonicMs, sleep } from '../../../runtime.ts';
import { type Adapter, codeOf, type Session, type Sql, type Transaction } from './adapter.ts';

/** The `sql` of postgres.js. */
export interface PostgresJs {
  unsafe(...args: never[]): unknown;
  begin(...args: never[]): unknown;
  end(): unknown;
}

interface Query extends PromiseLike<unknown[]> {
  raw(): Query;
  /** From version 4. */
  transform?(isWanted: false): Query;
}

interface Queries {
  unsafe(text: string): Query;
}

interface Pool extends Queries {
  begin(mode: string, work: (inside: Queries) => Promise<void>): Promise<unknown>;
}

/** Long enough for a socket's 'close' to follow its 'error'. */
const CLOSING_MS = 20;
/** Less than the server ever lets a transaction stay idle. */
const STALL_MS = 200;
const decoder = new TextDecoder();

/** Asks for bytes, which the application's parsers and its transforms of columns and values leave alone. */
async function run(queries: Queries, sql: Sql): Promise<string> {
  const query = queries.unsafe(sql).raw();
  let value: unknown = await (query.transform?.(false) ?? query);
  // The value is in a row, in a result, and if there were several statements perhaps in a list of results.
  while (Array.isArray(value)) value = value.at(-1);
  if (value === undefined) return '';
  if (value instanceof Uint8Array) return decoder.decode(value);
  throw new Error("The client's transform.row changes raw rows. Give the store a client without it");
}

/** Through `begin`, since only that tells when a reserved connection has closed, and may have become another's. */
async function transact(pool: Pool, { opening, finish, onCommit }: Transaction): Promise<void> {
  let hasClosed = false;
  let isDone = false;
  // Version 3 throws outside any promise if it is given a query, even its own ROLLBACK, for a closed connection.
  const stopIfClosed = (): Promise<never> | undefined => (hasClosed ? new Promise(() => {}) : undefined);

  async function steps(inside: Queries): Promise<void> {
    const send = async (sql: Sql): Promise<string> => {
      const reply = await (stopIfClosed() ?? run(inside, sql));
      return stopIfClosed() ?? reply;
    };
    const startMs = monotonicMs();
    const closing = finish(await send(opening));
    if (closing !== undefined) {
      // Version 3 does not say why a connection closed, so a commit that met a closed one could not be tried again.
      if (monotonicMs() - startMs > STALL_MS) await send("SELECT ''");
      onCommit();
    }
    // `begin` is left an empty transaction to end. In version 3 its COMMIT is a prepared statement, which PgBouncer may
    // not have, and then it rolls back with no error.
    await send(`${closing === undefined ? 'ROLLBACK' : `${closing}; COMMIT`}; BEGIN`);
    isDone = true;
  }

  try {
    await pool.begin('isolation level read committed', (inside) =>
      steps(inside).catch(async (error) => {
        await sleep(CLOSING_MS);
        await stopIfClosed();
        throw error;
      }),
    );
  } catch (error) {
    hasClosed = true;
    if (!isDone) throw error;
  }
}

export function postgresJsAdapter(client: PostgresJs): Adapter {
  const pool = client as unknown as Pool;
  let hasEnded = false;
  function noteEnd(error: unknown): never {
    hasEnded ||= codeOf(error) === 'CONNECTION_ENDED';
    throw error;
  }
  const session: Session = {
    run: (sql) => run(pool, sql).catch(noteEnd),
    transact: (transaction) => transact(pool, transaction).catch(noteEnd),
    release() {},
  };
  return { kind: 'pool', isClosed: () => hasEnded, open: async () => session };
}
