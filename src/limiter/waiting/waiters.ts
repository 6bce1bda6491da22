import type { Meter } from '../../algorithms/meter.ts';
import type { Plan } from '../../algorithms/plan.ts';
import type { Decision } from '../../decision.ts';
import { needOf } from '../../rules/cost.ts';
import type { UserEntry } from '../core.ts';
import { Deadlines, type Timed } from './deadlines.ts';

export interface Waiter extends Timed {
  readonly entry: UserEntry;
  /** Takes a permit, or the refusal that ended the wait. */
  readonly resolve: (decision: Decision) => void;
  readonly reject: (error: unknown) => void;
  stopWatching: (() => void) | undefined;
  isWaiting: boolean;
  /** How often its line had asked the store when it joined. */
  asksBefore: number;
  /** The limits under which its cost is in the line's totals. */
  countedPlan: Plan | undefined;
  previous: Waiter | undefined;
  next: Waiter | undefined;
}

const meterTexts = new WeakMap<Meter, string>();

/** The same for equal limits, however each was written and whichever call or limiter brought it. */
function textOf(meter: Meter): string {
  if (!meterTexts.has(meter)) meterTexts.set(meter, JSON.stringify(meter));
  return meterTexts.get(meter) as string;
}

/** Waiters in order of arrival, any of which may leave. */
export class Waiters {
  first: Waiter | undefined;
  /** The first that `count` has not yet seen. */
  firstUncounted: Waiter | undefined;
  private last: Waiter | undefined;
  private readonly deadlines = new Deadlines<Waiter>();
  private readonly queuedUnits = new Map<string, number>();

  /** The one whose `maxWait` ends first. */
  get mostUrgent(): Waiter | undefined {
    return this.deadlines.earliest;
  }

  add(waiter: Waiter): void {
    waiter.previous = this.last;
    if (this.last) this.last.next = waiter;
    else this.first = waiter;
    this.last = waiter;
    this.firstUncounted ??= waiter;
    this.deadlines.add(waiter);
    waiter.entry.core.waiterCount++;
  }

  remove(waiter: Waiter): void {
    const { previous, next, countedPlan } = waiter;
    if (previous) previous.next = next;
    else this.first = next;
    if (next) next.previous = previous;
    else this.last = previous;
    if (this.firstUncounted === waiter) this.firstUncounted = next;
    this.deadlines.remove(waiter);
    if (countedPlan) this.addUnits(waiter, countedPlan, -1);
    waiter.isWaiting = false;
    waiter.previous = waiter.next = undefined;
    waiter.stopWatching?.();
    waiter.entry.core.waiterCount--;
  }

  /** The first `count` waiters. */
  front(count: number): Waiter[] {
    const waiters: Waiter[] = [];
    for (let waiter = this.first; waiter && waiters.length < count; waiter = waiter.next) waiters.push(waiter);
    return waiters;
  }

  /** Counts `firstUncounted` in. Returns the least time in which it and those ahead of it can all pass. */
  count(waiter: Waiter, plan: Plan): number {
    this.firstUncounted = waiter.next;
    waiter.countedPlan = plan;
    this.addUnits(waiter, plan, 1);
    let spanMs = 0;
    for (const meter of plan.meters) {
      const need = needOf(meter, waiter.entry.call);
      if (need > meter.limit) return Infinity;
      if (meter.limit > 0) spanMs = Math.max(spanMs, meter.shortestSpanMs(this.queuedUnits.get(textOf(meter)) ?? 0));
    }
    return spanMs;
  }

  /** Takes back the last `count`. */
  uncount(waiter: Waiter, plan: Plan): void {
    this.firstUncounted = waiter;
    waiter.countedPlan = undefined;
    this.addUnits(waiter, plan, -1);
  }

  private addUnits({ entry: { call } }: Waiter, plan: Plan, sign: number): void {
    for (const meter of plan.meters) {
      // A cost that can never fit leaves at once, and must not make the sum inexact meanwhile.
      const text = textOf(meter);
      const units = (this.queuedUnits.get(text) ?? 0) + sign * Math.min(meter.limit, needOf(meter, call));
      if (units > 0) this.queuedUnits.set(text, units);
      else this.queuedUnits.delete(text);
    }
  }
}
