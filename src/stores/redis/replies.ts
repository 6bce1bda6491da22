import { HeadgateError } from '../../errors.ts';
import { afterIo } from '../../runtime.ts';
import type { Batch, Leftovers } from './batch.ts';

/** A batch, its reply, and what to do with the operations that the script did not run. */
type Arrival = [batch: Batch, reply: readonly unknown[], onLeftovers: (leftovers: Leftovers) => void];

/** The callers of a smaller batch take too little time to be worth a pause. */
const PAUSE_AFTER_CALLS = 32;

/**
 * Answers batches in the order of their replies, pausing after a big one until its callers' next calls are on their
 * way. Replies tend to arrive together; answered together, they would leave Redis idle while this process works, and
 * then the reverse.
 */
export class Replies {
  isBusy = false;
  private readonly queue: Arrival[] = [];
  private readonly addWork: (change: 1 | -1) => void;

  constructor(addWork: (change: 1 | -1) => void) {
    this.addWork = addWork;
  }

  add(...arrival: Arrival): void {
    if (!this.isBusy) {
      this.answer(...arrival);
      return;
    }
    this.queue.push(arrival);
    this.addWork(1);
  }

  private answer(...[batch, reply, onLeftovers]: Arrival): void {
    try {
      const leftovers = batch.answer(reply);
      if (leftovers !== undefined) onLeftovers(leftovers);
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
    while (!this.isBusy && this.queue.length > 0) {
      this.answer(...(this.queue.shift() as Arrival));
      this.addWork(-1);
    }
  };
}
