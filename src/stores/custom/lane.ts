// Gathers waiting operations into transactions, and runs one at a time: so calls keep their order, the store needs one
// connection, and what is in flight follows what the database gets done.

import { HeadgateError } from '../../errors.ts';
import { afterIo, detached, monotonicMs } from '../../runtime.ts';
import type { Corrections } from '../shared/corrections.ts';
import type { Health } from '../shared/health.ts';
import { Watchdog } from '../shared/watchdog.ts';
import { BatchSize } from './batch-size.ts';
import type { ReportingDriver } from './driver.ts';
import type { Operation } from './operation.ts';
import { Receipts } from './receipts.ts';
import { Transaction } from './transaction.ts';

/** The store's only lane, as `Health` knows it. */
export const LANE = 0;
const MAX_BACKLOG_CALLS = 1_000_000;

/** What a store's lanes share. */
export interface Database {
  readonly driver: ReportingDriver;
  /** In one update. One of them may be the receipt's. */
  readonly maxIds: number;
  readonly health: Health;
  readonly corrections: Corrections;
  readonly timeoutMs: number;
  /** Counts an update that has outlived its timeout, until it ends. */
  noteHung(change: 1 | -1): void;
}

export class Lane {
  private readonly database: Database;
  private readonly receipts: Receipts;
  private readonly batchSize: BatchSize;
  /** The one that is under way, if any. */
  private readonly running = new Set<Transaction>();
  private readonly watchdog: Watchdog<Transaction>;
  private backlog: Operation[] = [];
  /** Where in `backlog` those that still wait begin. */
  private front = 0;
  private lastNumber = 0;
  private isFlushDue = false;

  constructor(database: Database) {
    const { corrections, maxIds, timeoutMs } = database;
    this.database = database;
    this.receipts = new Receipts(corrections, () => this.probe());
    this.batchSize = new BatchSize(maxIds - 1, timeoutMs);
    this.watchdog = new Watchdog(this.running, timeoutMs, (transaction) => this.timeOut(transaction));
  }

  /** Those that have no answer yet. */
  get operations(): Operation[] {
    return [...this.running].flatMap(({ operations }) => operations).concat(this.backlog.slice(this.front));
  }

  add(operation: Operation): void {
    const { health } = this.database;
    if (health.isDown(LANE)) {
      if (this.running.size === 0 && health.claimProbe(LANE)) this.probe(operation);
      else operation.fail(health.error);
    } else if (this.backlog.length - this.front >= MAX_BACKLOG_CALLS) {
      operation.fail(new HeadgateError('STORE_ERROR', 'A million calls are already waiting for the store.'));
    } else {
      this.backlog.push(operation);
      this.flushSoon();
    }
  }

  probe(operation?: Operation): void {
    if (this.running.size > 0) return;
    const transaction = new Transaction(++this.lastNumber, this.receipts, true);
    if (operation !== undefined) transaction.add(operation, this.batchSize);
    this.run(transaction);
  }

  /** After this turn's I/O, so that all the calls that it brings go together, and a driver that never waits starves nothing. */
  private flushSoon(): void {
    if (this.isFlushDue || this.running.size > 0) return;
    this.isFlushDue = true;
    detached(this.flushAfterIo);
  }

  private readonly flushAfterIo = (): void => afterIo(this.flush);

  private readonly flush = (): void => {
    this.isFlushDue = false;
    const { backlog } = this;
    if (this.running.size > 0 || backlog.length === 0) return;
    const transaction = new Transaction(++this.lastNumber, this.receipts, false);
    while (this.front < backlog.length && transaction.add(backlog[this.front], this.batchSize)) this.front++;
    if (2 * this.front >= backlog.length) [this.backlog, this.front] = [backlog.slice(this.front), 0];
    this.run(transaction);
  };

  private async run(transaction: Transaction): Promise<void> {
    const { driver, timeoutMs } = this.database;
    this.watchdog.allowForStall();
    const restartTimeout = (): void => {
      transaction.expiresMs = monotonicMs() + timeoutMs;
    };
    restartTimeout();
    this.running.add(transaction);
    this.watchdog.start();
    try {
      await driver.update(transaction.ids, transaction.change, restartTimeout);
      if (!transaction.mayCommit) throw new Error('The driver resolved update, though change had not returned');
    } catch (cause) {
      if (transaction.isAbandoned) this.endLate(transaction, false);
      else this.fail(transaction, cause ?? 'The driver rejected the update');
      return;
    }
    if (transaction.isAbandoned) this.endLate(transaction, true);
    else this.succeed(transaction);
  }

  private succeed(transaction: Transaction): void {
    const { health, corrections } = this.database;
    const wasDown = health.isDown(LANE);
    this.running.delete(transaction);
    this.batchSize.note(transaction, monotonicMs() - transaction.sentMs);
    health.recover(LANE);
    transaction.answer();
    // Before any new call, which may need what these give back.
    if (wasDown) corrections.retry();
    if (this.backlog.length > 0) this.flushSoon();
  }

  private timeOut(transaction: Transaction): void {
    this.database.noteHung(1);
    this.batchSize.noteTimeout(transaction);
    this.fail(transaction, undefined);
  }

  private fail(transaction: Transaction, cause: unknown): void {
    const error = this.database.health.fail(LANE, transaction.sentMs, cause);
    const waiting = this.backlog.slice(this.front);
    [this.backlog, this.front] = [[], 0];
    this.running.delete(transaction);
    transaction.abandon(error);
    for (const operation of waiting) operation.fail(error);
  }

  private endLate(transaction: Transaction, isCommitted: boolean): void {
    const { health } = this.database;
    this.database.noteHung(-1);
    if (isCommitted && this.receipts.forget(transaction)) transaction.resolveDoubt(true);
    // The outage may be over, and should not wait for the next call to find that out. One probe does not start another.
    if (transaction.operations.length === 0 || !health.isDown(LANE)) return;
    health.hint(LANE);
    if (health.claimProbe(LANE)) this.probe();
  }
}
