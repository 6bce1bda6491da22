import { HeadgateError } from '../../errors.ts';
import { afterIo } from '../../runtime.ts';
import type { Leftovers } from './batch.ts';
import type { Flight } from './flight.ts';

/** The callers of a smaller batch take too little time to be worth a pause. */
const PAUSE_AFTER_CALLS = 32;

/**
 * Answers batches in the order of their replies, pausing after a big one until its callers' next calls are on their
 * way. Replies tend to arrive together; answered together, they would leave Redis idle while this process works, and
 * then the reverse.
 */
export class Replies {
  isBusy = false;
  private readonly queue: { flight: Flight; reply: readonly unknown[] }[] = [];
  private readonly onLeftovers: (flight: Flight, leftovers: Leftovers) => void;

  constructor(onLeftovers: (flight: Flight, leftovers: Leftovers) => void) {
    this.onLeftovers = onLeftovers;
  }

  /** Those whose replies wait to be read. */
  get flights(): Flight[] {
    return this.queue.map(({ flight }) => flight);
  }

  add(flight: Flight, reply: readonly unknown[]): void {
    if (this.isBusy) this.queue.push({ flight, reply });
    else this.answer(flight, reply);
  }

  private answer(flight: Flight, reply: readonly unknown[]): void {
    const { batch } = flight;
    try {
      const leftovers = batch.answer(reply);
      if (leftovers !== undefined) this.onLeftovers(flight, leftovers);
    } catch (cause) {
      batch.fail(new HeadgateError('STORE_ERROR', 'The reply from Redis could not be read.', { cause }));
    }
    if (batch.callCount < PAUSE_AFTER_CALLS) return;
    this.isBusy = true;
    // Two turns, because node-redis takes one of its own before it writes.
    afterIo(() => afterIo(this.resume));
  }

  private readonly resume = (): void => {
    this.isBusy = false;
    while (!this.isBusy) {
      const next = this.queue.shift();
      if (next === undefined) return;
      this.answer(next.flight, next.reply);
    }
  };
}
