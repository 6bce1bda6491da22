import type { Decision } from '../../decision.ts';
import { HeadgateError } from '../../errors.ts';
import { UNAVAILABLE } from '../../rules/call.ts';
import { isRequestBound } from '../../runtime.ts';
import type { MaybePromise } from '../../stores/backend.ts';
import { timeOn } from '../../stores/clock.ts';
import type { UserEntry } from '../core.ts';
import { decide, groupsOf } from '../decide.ts';
import { assumedOutcome, decisionOf } from '../figures.ts';
import type { Permit, WaitOptions } from '../types.ts';
import { waitByLooking } from './looks.ts';
import { join, moveFor } from './scheduler.ts';
import { type Ending, Waiter, type Wish } from './waiter.ts';
import { readWish } from './wish.ts';

const MAX_WAITERS = 1_000_000;
const TOO_MANY = 'A million calls are already waiting. Take in less work.';

/**
 * Waits until the entries pass as one. They are read here so that no caller needs a promise of its own around this one,
 * which would have it resume after waiters that were served later.
 */
export function acquire(readEntries: () => readonly UserEntry[], options: WaitOptions = {}): Promise<Permit> {
  try {
    const wish = readWish(readEntries(), options);
    const { entries, merged, signal } = wish;
    if (signal?.aborted) throw signal.reason;
    if (merged[0].call.isShadow) return Promise.resolve(decide(entries) as MaybePromise<Permit>);
    const fullIndex = merged.findIndex(({ core }) => core.waiterCount >= MAX_WAITERS);
    if (fullIndex >= 0) return Promise.resolve(conclude(wish, turnedAway(wish, fullIndex), TOO_MANY));
    // An async function would keep its whole frame for each waiter.
    return (isRequestBound ? waitByLooking(wish) : wait(wish)).then((ending) => conclude(wish, ending));
  } catch (error) {
    return Promise.reject(error);
  }
}

function conclude(wish: Wish, { decision, reasons }: Ending, problem?: string): Permit {
  for (const [index, group] of groupsOf(wish.entries).entries()) {
    for (const { core, userKey, call } of group) core.announce(decision, userKey, call, reasons[index]);
  }
  if (decision.allowed) return decision as Permit;
  const { core } = wish.merged[Math.max(0, reasons.indexOf(decision.reason))];
  const message = `Limiter '${core.name}' gave no permit. ${problem ?? problemOf(decision, wish)}`;
  throw new HeadgateError('LIMIT_EXCEEDED', message, { decision });
}

function wait(wish: Wish): Promise<Ending> {
  return new Promise((resolve, reject) => {
    const waiter = new Waiter(wish, resolve, reject);
    join(waiter);
    moveFor(waiter);
  });
}

function turnedAway({ merged }: Wish, fullIndex: number): Ending {
  const { core, call } = merged[fullIndex];
  const outcome = assumedOutcome(call.plan, UNAVAILABLE, core.config.store.clock);
  const decision = decisionOf(core.name, { ...call, isShadow: false }, outcome, false);
  return { decision, reasons: merged.map((_, index) => (index === fullIndex ? decision.reason : undefined)) };
}

function problemOf({ reason, limit, retryAfterMs }: Decision, { merged, maxWaitMs, deadlineMs }: Wish): string {
  if (reason === 'too-large') {
    return merged.some(({ call }) => call.headroom > 0)
      ? `The cost and its headroom can never fit the limit of ${limit}. Lower either, or raise the limit.`
      : `The cost can never fit the limit of ${limit}. Lower the cost, or raise the limit.`;
  }
  const cause = reason === 'unavailable' ? 'the store is unavailable' : `${reason}; try again in ${retryAfterMs} ms`;
  const waitedMs = timeOn(merged[0].core.config.store.clock) - (deadlineMs - maxWaitMs);
  const waited = waitedMs > 0 ? ` The call has waited ${waitedMs} ms.` : '';
  return `The wait would pass maxWait, ${maxWaitMs} ms (${cause}).${waited}`;
}
