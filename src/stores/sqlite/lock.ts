// SQLite waits for a lock by putting the thread to sleep. Here its waiting is switched off, and done on timers.
import { monotonicMs, sleep } from '../../runtime.ts';
import { type Connection, isBusy, isInTransaction, type Statement } from './connection.ts';
import { type Turn, turnOf } from './turn.ts';
import { Checkpoints } from './wal.ts';

const MIN_POLL_MS = 1;
const MAX_POLL_MS = 16;
/** A longer sleep was a stall of this process, and says nothing about the lock. */
const MAX_COUNTED_POLL_MS = 50;

/** Runs work on a connection when its file is free. */
export class Lock {
  private readonly connection: Connection;
  private readonly patienceMs: number;
  private readonly turn: Turn;
  private readonly checkpoints: Checkpoints;
  private busyTimeout: Statement<{ timeout: number | bigint }> | undefined;

  constructor(connection: Connection, patienceMs: number) {
    this.connection = connection;
    this.patienceMs = patienceMs;
    this.turn = turnOf(connection);
    this.checkpoints = new Checkpoints(connection);
  }

  /** Tries `work` until it finds the file free. It must change nothing when it throws. */
  async whenFree<Result>(work: () => Result): Promise<Result> {
    if (this.turn.isOver) await this.turn.rest();
    for (let waitedMs = 0; ; ) {
      const startMs = monotonicMs();
      try {
        return this.withoutWaiting(() => {
          const result = work();
          if (this.turn.hasRivals) this.checkpoints.noteHeld(monotonicMs() - startMs);
          this.turn.count(startMs, monotonicMs());
          return result;
        });
      } catch (error) {
        if (!isBusy(error) || waitedMs >= this.patienceMs) throw error;
      }
      this.turn.noteRival(startMs);
      await sleep(this.pollMs(waitedMs));
      waitedMs += Math.min(monotonicMs() - startMs, MAX_COUNTED_POLL_MS);
    }
  }

  /**
   * A transaction never spans an `await`, so none of the application's statements can fall inside it.
   * EXCLUSIVE equals IMMEDIATE in WAL mode. In the others it meets readers before the work is done, not at the commit.
   */
  inTransaction(work: () => void): void {
    // A savepoint is refused while a write of the application's is half read. BEGIN is not, and would take that write in.
    this.connection.exec('SAVEPOINT headgate; RELEASE headgate; BEGIN EXCLUSIVE');
    try {
      work();
      this.connection.exec('COMMIT');
    } catch (error) {
      try {
        this.connection.exec('ROLLBACK');
      } catch {
        // After some errors, such as a full disk, SQLite has already rolled back.
      }
      throw error;
    }
  }

  /**
   * Most locks are gone within a millisecond. After that it backs off, or a crowd's polls would take the CPU from the
   * holder. Near its timeout it hurries again, and so gets ahead of those that have waited less.
   */
  private pollMs(waitedMs: number): number {
    if (waitedMs > this.patienceMs / 3) return MIN_POLL_MS;
    return MIN_POLL_MS + Math.floor(Math.random() * Math.min(2 * waitedMs, MAX_POLL_MS));
  }

  private withoutWaiting<Result>(work: () => Result): Result {
    const { connection } = this;
    // Joining it would let the application's rollback undo charges.
    if (isInTransaction(connection)) {
      throw Object.assign(new Error('The application has a transaction open on the same connection'), {
        code: 'SQLITE_BUSY',
      });
    }
    this.busyTimeout ??= connection.prepare('PRAGMA busy_timeout');
    const applicationsMs = Number(this.busyTimeout.get()?.timeout);
    if (applicationsMs === 0) return work();
    connection.exec('PRAGMA busy_timeout = 0');
    try {
      return work();
    } finally {
      connection.exec(`PRAGMA busy_timeout = ${applicationsMs}`);
    }
  }
}
