import type { Adapter, Session, Sql } from './adapter.ts';

/** A `PGlite`, or a worker's stand-in for one. */
export interface PGlite {
  exec(...args: never[]): unknown;
  transaction(...args: never[]): unknown;
  readonly waitReady: unknown;
  readonly closed: boolean;
}

interface Queries {
  exec(text: string, options: object): Promise<{ rows: string[][] }[]>;
}

interface Database extends Queries {
  transaction(work: (inside: Queries & { rollback(): Promise<void> }) => Promise<void>): Promise<unknown>;
}

const TEXT_TYPE = 25;
const AS_TEXT = { rowMode: 'array', parsers: { [TEXT_TYPE]: String } };

async function run(queries: Queries, sql: Sql): Promise<string> {
  return (await queries.exec(sql, AS_TEXT)).at(-1)?.rows[0]?.[0] ?? '';
}

/** PGlite runs one query or transaction at a time, so the application may use it too. */
export function pgliteAdapter(client: PGlite): Adapter {
  const database = client as unknown as Database;
  const session: Session = {
    run: (sql) => run(database, sql),
    async transact({ opening, finish, onCommit }) {
      await database.transaction(async (inside) => {
        const closing = finish(await run(inside, opening));
        if (closing === undefined) return inside.rollback();
        await run(inside, closing);
        onCommit();
      });
    },
    release() {},
  };
  return {
    kind: 'embedded',
    isClosed: () => client.closed,
    async open() {
      await client.waitReady;
      return session;
    },
  };
}
