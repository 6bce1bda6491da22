// What the SQL drivers have in common.

import { HeadgateError } from '../../errors.ts';
import { checkBoolean, checkOptions, describe, MAX_READ_LENGTH } from '../../limits/check.ts';
import { monotonicMs } from '../../runtime.ts';
import { isWellFormed } from '../shared/key-speller.ts';
import { SHARED_OPTIONS, type SharedOptions } from '../shared/options.ts';

export interface SqlOptions extends SharedOptions {
  /** The table's name, taken as it is. Default: `'headgate'`. */
  table?: string | undefined;
  /** Whether the table is made on first use if it is missing. Default: `true`. */
  createTable?: boolean | undefined;
}

const CODE = 'INVALID_CONFIG';

/** `handle` is the option that takes the user's client, which is often passed by itself. */
export function checkSqlOptions(options: unknown, handle: string, where: string): void {
  if (['query', 'unsafe', 'prepare'].some((method) => method in Object(options))) {
    throw new HeadgateError(CODE, `${where} takes an object of options. Write ${where}({ ${handle} }).`);
  }
  checkOptions(options, [handle, 'table', 'createTable', ...SHARED_OPTIONS], where, CODE);
}

export function readTableOptions(options: SqlOptions): { table: string; createTable: boolean } {
  const { table = 'headgate', createTable = true } = options;
  const isText = typeof table === 'string' && table !== '' && table.length <= MAX_READ_LENGTH;
  if (!isText || table.includes('\0') || !isWellFormed(table)) {
    const advice = "Write, for example, table: 'rate_limits'.";
    throw new HeadgateError(CODE, `table must be a name that SQL can hold, but is ${describe(table)}. ${advice}`);
  }
  return { table, createTable: checkBoolean(createTable, 'createTable', CODE) };
}

export const quoteName = (name: string): string => `"${name.replaceAll('"', '""')}"`;

const SWEEP_AFTER_INSERTS = 128;
const SWEEP_AFTER_MS = 1000;
const MIN_ROWS_PER_SWEEP = 256;
const MAX_ROWS_PER_SWEEP = 2048;

/** Says when an update should also delete expired rows. Sweeps ride on calls, and outpace the rows that those add. */
export class SweepPace {
  private insertedCount = 0;
  private dueMs = 0;

  noteInserted(count: number): void {
    this.insertedCount += count;
  }

  /** The most rows to delete now, or 0 if no sweep is due. */
  take(): number {
    const nowMs = monotonicMs();
    if (this.insertedCount < SWEEP_AFTER_INSERTS && nowMs < this.dueMs) return 0;
    const count = Math.min(MAX_ROWS_PER_SWEEP, Math.max(MIN_ROWS_PER_SWEEP, 2 * this.insertedCount));
    this.insertedCount = 0;
    this.dueMs = nowMs + SWEEP_AFTER_MS;
    return count;
  }

  /** A sweep that found as many as it could take has left more, so the next update sweeps too. */
  noteSwept(count: number): void {
    if (count >= MIN_ROWS_PER_SWEEP) this.dueMs = 0;
  }
}
