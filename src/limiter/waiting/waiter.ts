import type { Plan } from '../../algorithms/plan.ts';
import type { Decision, Reason } from '../../decision.ts';
import type { UserEntry } from '../core.ts';
import type { Attempt } from './attempt.ts';
import type { Cohort } from './cohort.ts';
import type { HeapNode } from './heap.ts';

let lastTick = 0;

/** Puts arrivals, turns and questions to the store in one order, which a clock is too coarse for. */
export const nextTick = (): number => ++lastTick;

/** What a caller waits for, and on which terms. */
export interface Wish {
  readonly entries: readonly UserEntry[];
  /** One for each record, as the store is asked. Those that can refuse come first, and each of them has a line. */
  readonly merged: readonly UserEntry[];
  readonly priority: number;
  readonly group: string | undefined;
  readonly maxWaitMs: number;
  readonly deadlineMs: number;
  readonly signal: AbortSignal | undefined;
}

/** A permit, or the refusal that ended the wait. */
export interface Ending {
  readonly decision: Decision;
  /** The own reason of each of the merged entries. */
  readonly reasons: readonly (Reason | undefined)[];
}

export class Waiter {
  readonly wish: Wish;
  readonly arrival: number = nextTick();
  /** Unset once it has left. */
  cohort: Cohort | undefined = undefined;
  /** The one that it is in now. */
  attempt: Attempt | undefined = undefined;
  previous: Waiter | undefined = undefined;
  next: Waiter | undefined = undefined;
  deadline: HeapNode<Waiter> | undefined = undefined;
  /** For each of its lines, the limits under which its cost is in that seat's tally. */
  countedPlans: (Plan | undefined)[] | undefined = undefined;
  stopWatching: (() => void) | undefined = undefined;
  private readonly resolve: (ending: Ending) => void;
  private readonly reject: (error: unknown) => void;

  constructor(wish: Wish, resolve: (ending: Ending) => void, reject: (error: unknown) => void) {
    this.wish = wish;
    this.resolve = resolve;
    this.reject = reject;
  }

  end(ending: Ending): void {
    if (this.leave()) this.resolve(ending);
  }

  fail(error: unknown): void {
    if (this.leave()) this.reject(error);
  }

  private leave(): boolean {
    if (this.cohort === undefined) return false;
    this.cohort.remove(this);
    this.stopWatching?.();
    return true;
  }
}
