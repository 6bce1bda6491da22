import { describe } from '../../limits/check.ts';
import { monotonicMs } from '../../runtime.ts';
import { MAX_TIME_MS } from '../clock.ts';
import type { Watched } from '../shared/watchdog.ts';
import type { BatchSize, Effort } from './batch-size.ts';
import { Draft } from './draft.ts';
import type { Write } from './driver.ts';
import { reportReplaced } from './faults.ts';
import type { Operation } from './operation.ts';
import type { InDoubt, Receipts } from './receipts.ts';

/** Operations that share one call to a driver's `update`, in order. */
export class Transaction implements Watched, InDoubt, Effort {
  readonly number: number;
  readonly operations: Operation[] = [];
  readonly sentMs: number = monotonicMs();
  expiresMs = Infinity;
  reprieves = 0;
  weight = 0;
  byteCount = 0;
  rulesMs = 0;
  /** Whether its callers have been told that it failed. */
  isAbandoned = false;
  private readonly receipts: Receipts;
  private readonly indexes = new Map<string, number>();
  private hasReceipt: boolean;
  /** What the latest `change` made, which is what a commit holds. */
  private draft: Draft | undefined;
  private committedEarlier: readonly number[] = [];

  /** A probe writes its receipt in any case, so that a full or read-only database does not pass for healthy. */
  constructor(number: number, receipts: Receipts, isProbe: boolean) {
    this.number = number;
    this.receipts = receipts;
    this.hasReceipt = isProbe || receipts.hasDoubts;
  }

  get recordCount(): number {
    return this.indexes.size;
  }

  get ids(): string[] {
    return this.hasReceipt ? [...this.indexes.keys(), this.receipts.id] : [...this.indexes.keys()];
  }

  /** Says whether there was room for it. */
  add(operation: Operation, most: Pick<BatchSize, 'records' | 'weight'>): boolean {
    const { ids, weight } = operation.work;
    const { indexes } = this;
    let recordCount = indexes.size;
    for (const id of ids) if (!indexes.has(id)) recordCount++;
    const isTooMany = recordCount > most.records && recordCount > indexes.size;
    if (this.operations.length > 0 && (isTooMany || this.weight + weight > most.weight)) return false;
    for (const id of ids) if (!indexes.has(id)) indexes.set(id, indexes.size);
    this.weight += weight;
    this.hasReceipt ||= operation.aftercare !== undefined;
    this.operations.push(operation);
    return true;
  }

  readonly change = (values: (Uint8Array | undefined)[], nowMs: number): Write[] => {
    // Since it is run again, what it made before was not committed.
    this.draft = undefined;
    if (this.isAbandoned) throw new Error('The calls of this update have timed out, so it must write nothing.');
    checkReading(values, nowMs, this.indexes.size + Number(this.hasReceipt));
    const startMs = monotonicMs();
    const draft = new Draft(this.operations, this.indexes, values, Math.floor(nowMs));
    this.rulesMs = monotonicMs() - startMs;
    this.byteCount = draft.byteCount;
    if (this.hasReceipt) {
      this.committedEarlier = this.receipts.committedIn(values[this.indexes.size]);
      draft.writes.push(this.receipts.writeOf([...this.committedEarlier, this.number], nowMs));
    }
    this.draft = draft;
    return draft.writes;
  };

  /** Whether a commit may have been sent. */
  get mayCommit(): boolean {
    return this.draft !== undefined;
  }

  /** It is committed, in time. */
  answer(): void {
    const draft = this.draft as Draft;
    if (this.hasReceipt) this.receipts.settle(this.number, this.committedEarlier);
    if (draft.hasReplaced) reportReplaced();
    this.operations.forEach((operation, position) => {
      const fault = draft.faultOf(operation);
      if (fault === undefined) operation.resolve(draft.results[position]);
      else operation.reject(fault);
    });
  }

  abandon(error: unknown): void {
    this.isAbandoned = true;
    for (const operation of this.operations) operation.reject(error);
    if (!this.mayCommit) this.resolveDoubt(false);
    else if (this.operations.some(({ aftercare }) => aftercare !== undefined)) this.receipts.doubt(this);
  }

  resolveDoubt(isCommitted: boolean): void {
    this.operations.forEach((operation, position) => {
      if (isCommitted) operation.aftercare?.ran(operation, this.draft?.results[position]);
      else operation.aftercare?.didNotRun();
    });
  }
}

/** A driver's mistake here would make every limit wrong with no other sign. */
function checkReading(values: unknown, nowMs: unknown, count: number): void {
  const isValue = (value: unknown): boolean => value === undefined || ArrayBuffer.isView(value);
  if (!Array.isArray(values) || values.length !== count || !values.every(isValue)) {
    throw new Error('The driver must give change a Uint8Array or undefined for each id, in order');
  }
  if (typeof nowMs !== 'number' || !(nowMs >= 0 && nowMs <= MAX_TIME_MS)) {
    throw new Error(`The driver must give change the time in epoch milliseconds, but gave ${describe(nowMs)}`);
  }
}
