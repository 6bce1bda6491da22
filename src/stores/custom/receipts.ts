// Finds out whether a transaction whose answer was lost has been committed.
//
// A transaction that somebody has to correct or repeat writes its number in its lane's own row, the receipt. Any later one
// that commits has read that row, and has written it too, which keeps the earlier one from landing after all.

import { monotonicMs } from '../../runtime.ts';
import { type Corrections, MAX_OWED_MS, type Owed } from '../shared/corrections.ts';
import { ByteReader, ByteWriter } from './bytes.ts';
import type { Write } from './driver.ts';

/** Twice as long as a doubt, in steps, so that its expiry seldom changes. */
const EXPIRY_STEP_MS = 2 * MAX_OWED_MS;

/** A transaction whose callers have been told that it failed, though its commit may have been sent. */
export interface InDoubt {
  readonly number: number;
  resolveDoubt(isCommitted: boolean): void;
}

export class Receipts {
  private readonly corrections: Corrections;
  private readonly probe: () => void;
  private readonly doubts = new Map<InDoubt, Owed>();
  private writer: ByteWriter | undefined;
  private ownId: string | undefined;

  /** `probe` starts a transaction, if none is under way. */
  constructor(corrections: Corrections, probe: () => void) {
    this.corrections = corrections;
    this.probe = probe;
  }

  /** No record's id starts with a colon. It is not made sooner, because workerd has no random numbers at module scope. */
  get id(): string {
    this.ownId ??= `:${Array.from(crypto.getRandomValues(new Uint32Array(3)), (word) => word.toString(36)).join('.')}`;
    return this.ownId;
  }

  get hasDoubts(): boolean {
    return this.doubts.size > 0;
  }

  doubt(transaction: InDoubt): void {
    for (const [earlier, { untilMs }] of this.doubts) if (untilMs <= monotonicMs()) this.forget(earlier);
    const owed = { lane: 0, untilMs: monotonicMs() + MAX_OWED_MS, isCorrection: false, retry: this.probe };
    this.doubts.set(transaction, owed);
    this.corrections.add(owed);
  }

  /** Says whether it was still in doubt. */
  forget(transaction: InDoubt): boolean {
    const owed = this.doubts.get(transaction);
    if (owed === undefined) return false;
    this.corrections.delete(owed);
    this.doubts.delete(transaction);
    return monotonicMs() < owed.untilMs;
  }

  /** The numbers of the transactions in doubt that a receipt shows to be committed. */
  committedIn(value: Uint8Array | undefined): number[] {
    if (value === undefined || !this.hasDoubts) return [];
    const inDoubt = [...this.doubts.keys()];
    try {
      const reader = new ByteReader(value);
      const numbers = reader.numbers(reader.word());
      return inDoubt.map(({ number }) => number).filter((number) => numbers.includes(number));
    } catch {
      // A damaged receipt will never tell, and a correction is better lost than doubled.
      for (const transaction of inDoubt) this.forget(transaction);
      return [];
    }
  }

  writeOf(numbers: readonly number[], nowMs: number): Write {
    this.writer ??= new ByteWriter();
    this.writer.word(numbers.length);
    this.writer.numbers(numbers);
    return { bytes: this.writer.finish(), expiresAtMs: (Math.ceil(nowMs / EXPIRY_STEP_MS) + 1) * EXPIRY_STEP_MS };
  }

  /** Transaction `number` is committed, and found these in the receipt. */
  settle(number: number, committed: readonly number[]): void {
    for (const transaction of this.doubts.keys()) {
      if (transaction.number >= number || !this.forget(transaction)) continue;
      transaction.resolveDoubt(committed.includes(transaction.number));
    }
  }
}
