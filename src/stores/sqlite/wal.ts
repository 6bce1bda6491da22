// The write-ahead log: choosing it, and keeping it short.
import type { Connection } from './connection.ts';

const CHECKPOINT_AFTER_HELD_MS = 25;
const RETRY_AFTER_HELD_MS = 2;

const firstOf = (connection: Connection, sql: string): unknown =>
  Object.values(connection.prepare<object>(sql).all()[0] ?? {})[0];

/** The journal mode stays with a file, so it is chosen only for one that nothing else has used. */
export function useWalIfEmpty(connection: Connection): void {
  if (firstOf(connection, 'SELECT 1 FROM sqlite_master LIMIT 1') !== undefined) return;
  if (firstOf(connection, 'PRAGMA journal_mode') === 'delete') connection.exec('PRAGMA main.journal_mode = WAL');
}

/**
 * The log starts over only after a checkpoint during which nobody wrote. SQLite's own let writers in, so among busy
 * rivals it would keep growing. These keep them out.
 */
export class Checkpoints {
  private readonly connection: Connection;
  private heldMs = 0;

  constructor(connection: Connection) {
    this.connection = connection;
  }

  /** Call it just after the lock was held among rivals, when it is most likely to be free. It never throws. */
  noteHeld(heldMs: number): void {
    this.heldMs += heldMs;
    if (this.heldMs < CHECKPOINT_AFTER_HELD_MS) return;
    this.heldMs = 0;
    try {
      // An application that has switched them off makes its own.
      if (Number(firstOf(this.connection, 'PRAGMA wal_autocheckpoint')) === 0) return;
      const wasBusy = Number(firstOf(this.connection, 'PRAGMA main.wal_checkpoint(FULL)')) === 1;
      if (wasBusy) this.heldMs = CHECKPOINT_AFTER_HELD_MS - RETRY_AFTER_HELD_MS;
    } catch {
      // The work is committed, and must not be reported as failed.
    }
  }
}
