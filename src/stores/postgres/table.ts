import { quoteName } from '../custom/sql.ts';
import { codeOf, type Sql } from './clients/adapter.ts';
import { createTable, findTable } from './statements.ts';

type Run = (sql: Sql) => Promise<string>;

/** What CREATE TABLE fails with when another process has got there first. */
const MADE_MEANWHILE: readonly unknown[] = ['42P07', '42710', '23505'];

const NO_RIGHT = '42501';
/** No such column, no such function for its type, or a value of another type. */
const OTHER_SHAPE: readonly unknown[] = ['42703', '42883', '42804'];

/** The server's own words for these do not say what to do. */
export function withAdvice(error: unknown): unknown {
  const code = codeOf(error);
  if (code !== NO_RIGHT && !OTHER_SHAPE.includes(code)) return error;
  const advice =
    code === NO_RIGHT
      ? 'docs/postgres.md has the SQL that makes the table, and its grants'
      : "The table is not one of headgate's: choose another name with table";
  return new Error(`${(error as Error).message}. ${advice}`, { cause: error });
}

/** Finds the store's table, or makes it. */
export class Table {
  private readonly name: string;
  private readonly mayCreate: boolean;
  /** With its schema, so that the search path of this or that connection no longer matters. */
  fullName: string | undefined;
  private lastFullName: string | undefined;

  constructor(name: string, mayCreate: boolean) {
    this.name = quoteName(name);
    this.mayCreate = mayCreate;
  }

  /** It looks first, since even CREATE TABLE IF NOT EXISTS needs the right to create. */
  async find(run: Run): Promise<string> {
    const name = this.lastFullName ?? this.name;
    const fullName = (await run(findTable(name))) || (await this.create(run, name));
    this.fullName = this.lastFullName = fullName;
    return fullName;
  }

  private async create(run: Run, name: string): Promise<string> {
    if (!this.mayCreate) {
      throw new Error(
        `There is no table ${name}, and createTable is false. docs/postgres.md has the SQL that makes it`,
      );
    }
    try {
      return await run(`${createTable(name)}; ${findTable(name)}`);
    } catch (error) {
      const fullName = MADE_MEANWHILE.includes(codeOf(error)) && (await run(findTable(name)));
      if (!fullName) throw error;
      return fullName;
    }
  }
}
