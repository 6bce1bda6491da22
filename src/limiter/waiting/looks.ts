// Waiting on workerd, where one request can neither wake another nor leave a timer behind: each waiter looks for itself.

import { monotonicMs, sleep } from '../../runtime.ts';
import { join, moveFor } from './scheduler.ts';
import { type Ending, Waiter, type Wish } from './waiter.ts';

const LOOK_EVERY_MS = 10;
/** A waiter that has not looked for this long went with its request. */
const ABANDONED_AFTER_MS = 1000;
const ABANDONED = Symbol('abandoned');

/** When each waiter last looked, the longest ago first. */
const lastLooks = new Map<Waiter, number>();

export async function waitByLooking(wish: Wish): Promise<Ending> {
  let result: { ending: Ending } | { error: unknown } | undefined;
  const waiter = new Waiter(
    wish,
    (ending) => {
      result = { ending };
    },
    (error) => {
      result = { error };
    },
  );
  join(waiter);
  let answered: Promise<void> | undefined;
  while (result === undefined) {
    lastLooks.delete(waiter);
    lastLooks.set(waiter, monotonicMs());
    dropAbandoned();
    answered = moveFor(waiter) ?? answered;
    if (result !== undefined) break;
    const isAnswered = await Promise.race([sleep(LOOK_EVERY_MS), ...(answered ? [answered.then(() => true)] : [])]);
    if (isAnswered) answered = undefined;
  }
  lastLooks.delete(waiter);
  if ('ending' in result) return result.ending;
  // It was only slow.
  if (result.error === ABANDONED && !wish.signal?.aborted) return waitByLooking(wish);
  throw result.error === ABANDONED ? wish.signal?.reason : result.error;
}

function dropAbandoned(): void {
  for (const [waiter, lookedMs] of lastLooks) {
    if (monotonicMs() - lookedMs <= ABANDONED_AFTER_MS) return;
    lastLooks.delete(waiter);
    waiter.fail(ABANDONED);
    waiter.attempt?.disband([]);
  }
}
