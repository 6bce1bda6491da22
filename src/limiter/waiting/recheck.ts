// Polls the key that refused a waiter without troubling its other keys. A shared key takes one question at a time, so
// the polls of many tenants that are over their own limits would leave it no time for anybody else.

import { BLOCKED, LIMITED, PEEK } from '../../rules/call.ts';
import { isRequestBound } from '../../runtime.ts';
import { timeOn } from '../../stores/clock.ts';
import { decisionOf } from '../figures.ts';
import type { Seat } from './cohort.ts';
import { type Hold, refusalOf } from './hold.ts';
import type { Queue } from './queue.ts';
import { nextTick } from './waiter.ts';

/** Whether the queue's poll would take a turn at a key for which others wait too. */
export function needsRecheck({ hold, first }: Queue): boolean {
  if (hold === undefined || hold.refusal.decision.degraded || isRequestBound) return false;
  const { line, cohort } = first as Seat;
  return line.store.isShared && cohort.seats.some((other) => other.line.waiterCount > line.waiterCount);
}

/** Keeps the queue asleep while its own key is asked. Then it is held anew, or free to make a whole attempt. */
export async function recheck(queue: Queue): Promise<void> {
  const { line, index } = queue.first as Seat;
  const pending: Hold = { ...(queue.hold as Hold), pollAtMs: Infinity };
  const { waiter } = pending;
  const entry = waiter.wish.merged[index];
  queue.lastHold = pending;
  let hold: Hold | undefined;
  try {
    const asked = { askedMs: timeOn(line.store.clock), askedTick: nextTick() };
    const peek = { ...entry, call: { ...entry.call, mode: PEEK } };
    const [outcome] = await line.store.decide([peek], { skipsDenyCache: true });
    if (queue.hold === pending && (outcome?.verdict === LIMITED || outcome?.verdict === BLOCKED)) {
      const refusal = refusalOf(decisionOf(entry.core.name, entry.call, outcome, false), entry, outcome, asked);
      const pollAtMs = timeOn(line.store.clock) + line.alarm.noteRefusal(refusal);
      hold = { waiter, refusal, ending: undefined, pollAtMs };
    }
  } catch {
    // The attempt meets the same fault, and knows what to do about it.
  }
  if (queue.lastHold !== pending) return;
  queue.lastHold = hold;
  line.stirSoon();
}
