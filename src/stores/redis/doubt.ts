import { monotonicMs } from '../../runtime.ts';
import type { Corrections, Owed } from '../shared/corrections.ts';
import type { Batch } from './batch.ts';
import type { Operation } from './operation.ts';
import type { Parcel, Sender } from './sender.ts';

const ASK_AGAIN_MS = 500;

interface Means {
  readonly sender: Sender;
  readonly corrections: Corrections;
}

/**
 * A batch with permits or corrections, whose callers have been told that it failed though it may have run. It keeps its
 * receipt until a late reply or a question to Redis shows which, and then tells each operation's aftercare.
 */
export class Doubt implements Owed {
  readonly lane: number;
  readonly untilMs: number;
  readonly isCorrection = false;
  private readonly batch: Batch;
  private readonly parcel: Parcel;
  private readonly means: Means;
  private askAtMs = 0;
  private isSettled = false;

  constructor(batch: Batch, parcel: Parcel, lane: number, means: Means) {
    this.batch = batch;
    this.parcel = parcel;
    this.lane = lane;
    this.means = means;
    this.untilMs = parcel.packedMs + batch.aftercareMs;
    for (const operation of batch.operations) operation.abandon();
    means.corrections.add(this);
  }

  retry(): void {
    if (monotonicMs() < this.askAtMs) return;
    this.askAtMs = monotonicMs() + ASK_AGAIN_MS;
    this.means.sender.fateOf(this.parcel).then((fate) => {
      if (fate !== 'unknown') this.settle(fate);
    });
  }

  settle(fate: readonly unknown[] | 'not-run'): void {
    if (this.isSettled) return;
    this.isSettled = true;
    const { sender, corrections } = this.means;
    corrections.delete(this);
    sender.release(this.parcel);
    for (const operation of fate === 'not-run' ? this.batch.operations : this.leftBy(fate)) {
      operation.aftercare?.didNotRun();
    }
    corrections.retrySoon();
  }

  private leftBy(reply: readonly unknown[]): readonly Operation[] {
    try {
      return this.batch.answer(reply)?.operations ?? [];
    } catch {
      // What cannot be read may have run, and so is not sent again.
      return [];
    }
  }
}
