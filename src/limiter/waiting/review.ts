// Finds who is too late because of other groups and priorities. That takes a walk through the whole queue, so it is rationed.

import { planInForce } from '../../rules/limits.ts';
import { monotonicMs } from '../../runtime.ts';
import type { Seat } from './cohort.ts';
import { isBefore } from './heap.ts';
import { type Hold, isNew } from './hold.ts';
import { isHopeless, knowsLimits, refuseHopeless } from './hopeless.ts';
import type { Line } from './line.ts';
import type { GroupSeats, Queue } from './queue.ts';
import { Tally } from './tally.ts';
import { nextTick, type Waiter } from './waiter.ts';

/** A step looks at one waiter. A walk this short is always taken. */
const FREE_STEPS = 256;
const STEPS_PER_ARRIVAL = 2;
/** A few hundredths of a core. */
const STEPS_PER_MS = 50;

/** What a line may spend on reviews. */
export class Ration {
  private steps = 0;
  private toppedUpMs: number | undefined = undefined;

  noteArrival(waiterCount: number): void {
    this.steps = Math.min(this.steps + STEPS_PER_ARRIVAL, STEPS_PER_ARRIVAL * waiterCount);
  }

  get isSpent(): boolean {
    return this.steps < 0 && this.steps + (monotonicMs() - (this.toppedUpMs as number)) * STEPS_PER_MS < 0;
  }

  spend(steps: number): void {
    this.steps = Math.max(0, this.steps) - Math.max(0, steps - FREE_STEPS);
    this.toppedUpMs = monotonicMs();
  }
}

export function wantsReview(line: Line, queue: Queue, { refusal }: Hold): boolean {
  const mayFindAny = queue.seatCount > 1 && queue.mostUrgent !== undefined && knowsLimits(refusal);
  return mayFindAny && queue.reviewedAt < line.lastArrival && !line.ration.isSpent;
}

/** Goes through the queue in the order in which it will be served. False if a waiter's fate takes a newer answer. */
export function review(line: Line, queue: Queue, hold: Hold, nowMs: number): boolean {
  line.ration.spend(line.waiterCount);
  const ahead = new Tally();
  let isSettled = true;

  /** Judges a group's waiters up to the one who takes this turn. Says whether any are left for the next. */
  const takeTurn = (rest: Seated[]): boolean => {
    let isSure = true;
    for (let next = rest.pop(); next !== undefined; next = rest.pop()) {
      const { seat, waiter } = next;
      const call = seat.callOf(waiter);
      const plan = planInForce(hold.refusal.stored, call.plan);
      const spanMs = ahead.spanMsWith(call, plan);
      if (isHopeless(waiter, hold, spanMs, nowMs)) {
        if (isNew(waiter, hold.refusal)) isSettled = false;
        else refuseHopeless(seat, waiter, hold, plan, spanMs, nowMs);
        continue;
      }
      // Another key may refuse a waiter on several, so when it and those after it will pass is not known.
      isSure &&= seat.cohort.seats.length === 1;
      if (!isSure) continue;
      ahead.count(call, plan, 1);
      return true;
    }
    return false;
  };

  for (let groups of groupsByPriority(queue)) while (groups.length > 0) groups = groups.filter(takeTurn);
  if (isSettled) queue.reviewedAt = nextTick();
  return isSettled;
}

interface Seated {
  readonly seat: Seat;
  readonly waiter: Waiter;
}

/** For each priority from the highest, the groups in turn. */
function groupsByPriority({ rows }: Queue): Seated[][][] {
  const nodes = [...rows.nodes].sort((a, b) => (isBefore(a, b) ? -1 : 1));
  const priorities: Seated[][][] = [];
  for (const [index, { item, major }] of nodes.entries()) {
    if (index === 0 || nodes[index - 1].major !== major) priorities.push([]);
    priorities[priorities.length - 1].push(newestFirst(item));
  }
  return priorities;
}

function newestFirst({ seats }: GroupSeats): Seated[] {
  const seated: Seated[] = [];
  for (const { item: seat } of seats.nodes) {
    for (let waiter = seat.cohort.head; waiter !== undefined; waiter = waiter.next) seated.push({ seat, waiter });
  }
  return seats.nodes.length === 1 ? seated.reverse() : seated.sort((a, b) => b.waiter.arrival - a.waiter.arrival);
}
