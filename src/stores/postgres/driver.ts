// An update first tries without locks: it reads, and then writes if nothing has changed. No transaction is open in
// between, so a process that stalls there holds up nobody, and an update that writes nothing takes one round trip.
// So does one on rows that this process was the last to write, since it can guess what a read would say.
// Where processes keep changing the same rows, that would starve the slowest, so after a conflict they queue on locks.

import { monotonicMs } from '../../runtime.ts';
import type { ReportingDriver, Write } from '../custom/driver.ts';
import { SweepPace } from '../custom/sql.ts';
import { type Adapter, codeOf, type Session, type Sql } from './clients/adapter.ts';
import { Guesses } from './guesses.ts';
import { Sessions } from './sessions.ts';
import * as sql from './statements.ts';
import { type Table, withAdvice } from './table.ts';

type Change = Parameters<ReportingDriver['update']>[1];

/** How far one attempt at an update has got. */
interface Attempt {
  readonly ids: string[];
  readonly change: Change;
  /** Set while a commit may be on its way, and once `change` has thrown. */
  isFinal: boolean;
}

const LOCK_AFTER_CONFLICT_MS = 1000;
const IDS_PER_PAGE = 500;
const VACUUM_AFTER_ROWS = 10_000;

const NO_SUCH_TABLE = '42P01';
const IDLE_TOO_LONG = '25P03';

/** How long a process may sit on its locks. Under half of the timeout, those who wait for it are still served. */
function idleLimitMs({ kind }: Adapter, timeoutMs: number): number {
  // PGlite has nobody else to hold up. A lone connection cannot be replaced, so a mere stall must not close it.
  if (kind !== 'pool') return kind === 'embedded' ? 0 : 5000;
  return Math.min(Math.max(Math.ceil(timeoutMs / 2), 250), 1000);
}

/** Whether it tells of a closed connection or a dropped table, which a second attempt does not meet. */
function isPassing(error: unknown): boolean {
  const code = codeOf(error);
  if (code === undefined)
    return /^Connection terminated unexpectedly/.test((error as Error | undefined)?.message ?? '');
  return [NO_SUCH_TABLE, IDLE_TOO_LONG, '57P01', 'ECONNRESET', 'EPIPE', 'CONNECTION_CLOSED'].includes(code as string);
}

export class PostgresDriver implements ReportingDriver {
  private readonly sessions: Sessions;
  private readonly table: Table;
  private readonly sweepPace = new SweepPace();
  private readonly guesses = new Guesses();
  private readonly settingsToRun: Sql;
  private readonly settingsToLock: Sql;
  /** PGlite has no autovacuum. */
  private readonly mustVacuum: boolean;
  private deadRowCount = 0;
  private lockUntilMs = 0;

  constructor(adapter: Adapter, table: Table, timeoutMs: number) {
    const lockWait = sql.limitLockWait(Math.ceil(timeoutMs));
    this.sessions = new Sessions(adapter, timeoutMs);
    this.table = table;
    this.settingsToRun = `${sql.READ_COMMITTED}; ${lockWait}`;
    this.settingsToLock = `${lockWait}; ${sql.limitIdleness(idleLimitMs(adapter, timeoutMs))}`;
    this.mustVacuum = adapter.kind === 'embedded';
  }

  async update(ids: string[], change: Change, noteAnswer?: () => void): Promise<void> {
    const attempt = { ids, change, isFinal: false };
    const work = (session: Session, table: string): Promise<void> => this.attempt(session, table, attempt);
    try {
      await this.onTable(work, noteAnswer);
    } catch (error) {
      // These two come from the server in place of a commit.
      const isUncommitted = !attempt.isFinal || [NO_SUCH_TABLE, IDLE_TOO_LONG].includes(codeOf(error) as string);
      if (!isUncommitted || !isPassing(error)) throw error;
      await this.onTable(work, noteAnswer);
    }
  }

  async list(prefix: string, cursor = ''): Promise<{ ids: string[]; cursor?: string | undefined }> {
    const read = (session: Session, table: string): Promise<string> =>
      this.run(session, sql.list(table, prefix, cursor, IDS_PER_PAGE));
    const reply = await this.onTable(read).catch((error) => {
      if (!isPassing(error)) throw error;
      return this.onTable(read);
    });
    const ids = reply === '' ? [] : reply.split(' ');
    return { ids, cursor: ids[IDS_PER_PAGE - 1] };
  }

  private onTable<Result>(
    work: (session: Session, table: string) => Promise<Result>,
    noteAnswer?: () => void,
  ): Promise<Result> {
    const { table } = this;
    return this.sessions.use(async (session) => {
      try {
        return await work(session, table.fullName ?? (await table.find((text) => this.run(session, text))));
      } catch (error) {
        if (codeOf(error) === NO_SUCH_TABLE) table.fullName = undefined;
        throw withAdvice(error);
      }
    }, noteAnswer);
  }

  private run(session: Session, statements: Sql): Promise<string> {
    return session.run(`${this.settingsToRun}; ${statements}`);
  }

  private async attempt(session: Session, table: string, attempt: Attempt): Promise<void> {
    // Before the update, so that nothing is left running once its calls are answered.
    const sweepCount = this.sweepPace.take();
    if (sweepCount > 0) await this.sweep(session, table, sweepCount);
    if (monotonicMs() >= this.lockUntilMs) {
      if (await this.updateByGuess(session, table, attempt)) return;
      if (await this.updateByRead(session, table, attempt)) return;
      this.lockUntilMs = monotonicMs() + LOCK_AFTER_CONFLICT_MS;
    }
    await this.updateUnderLocks(session, table, attempt);
  }

  private async updateByGuess(session: Session, table: string, attempt: Attempt): Promise<boolean> {
    const guess = this.guesses.guess(attempt.ids);
    const writes = guess && this.writesFor(guess, attempt);
    // With no write to check it, a guess proves nothing.
    if (guess === undefined || writes === undefined) return false;
    const statements = sql.writeIfUnchanged(table, guess, writes, this.guesses.arrivalMs(writes.length));
    if (await this.tryWrite(session, statements, writes, attempt)) return true;
    this.guesses.noteMiss();
    return false;
  }

  private async updateByRead(session: Session, table: string, attempt: Attempt): Promise<boolean> {
    const sentMs = monotonicMs();
    const snapshot = sql.snapshotOf(attempt.ids, await this.run(session, sql.read(table, attempt.ids)));
    this.guesses.noteTime(snapshot.nowMs, sentMs);
    const writes = this.writesFor(snapshot, attempt);
    return !writes || this.tryWrite(session, sql.writeIfUnchanged(table, snapshot, writes), writes, attempt);
  }

  private async tryWrite(session: Session, statements: Sql, writes: Write[], attempt: Attempt): Promise<boolean> {
    attempt.isFinal = true;
    const version = await this.run(session, statements);
    attempt.isFinal = version !== '';
    if (version !== '') this.guesses.noteWrites(attempt.ids, writes, version);
    return version !== '';
  }

  private updateUnderLocks(session: Session, table: string, attempt: Attempt): Promise<void> {
    const { ids } = attempt;
    return session.transact({
      opening: `${this.settingsToLock}; ${sql.lock(table, ids)}; ${sql.read(table, ids)}`,
      finish: (reply) => {
        const snapshot = sql.snapshotOf(ids, reply);
        const writes = this.writesFor(snapshot, attempt);
        return writes && sql.write(table, snapshot, writes);
      },
      onCommit: () => {
        attempt.isFinal = true;
      },
    });
  }

  /** Gives nothing if the writes would change nothing. */
  private writesFor(snapshot: sql.Snapshot, attempt: Attempt): Write[] | undefined {
    const { values, nowMs } = snapshot;
    attempt.isFinal = true;
    const writes = attempt.change([...values], nowMs);
    attempt.isFinal = false;
    this.sweepPace.noteInserted(writes.filter((write, index) => typeof write === 'object' && !values[index]).length);
    return sql.changesAnything(snapshot, writes) ? writes : undefined;
  }

  private async sweep(session: Session, table: string, maxCount: number): Promise<void> {
    const count = Number(await this.run(session, sql.sweep(table, maxCount)));
    this.sweepPace.noteSwept(count);
    this.deadRowCount += count;
    if (!this.mustVacuum || this.deadRowCount < VACUUM_AFTER_ROWS) return;
    this.deadRowCount = 0;
    await session.run(`VACUUM ${table}`);
  }
}
