// An answer that ends one wait often tells the fate of others. A round trip for each would keep them long past `maxWait`.

import type { Plan } from '../../algorithms/plan.ts';
import type { Call, Outcome } from '../../rules/call.ts';
import { needOf } from '../../rules/cost.ts';
import { planInForce } from '../../rules/limits.ts';
import type { Member } from './attempt.ts';
import { isNew, isTooLate, type Refusal } from './hold.ts';
import { refuse, refuseTooLarge } from './hopeless.ts';
import type { Line } from './line.ts';

export const isSamePlan = (a: Plan, b: Plan): boolean => a === b || a.text === b.text;

export const isTooLarge = (call: Call, plan: Plan): boolean =>
  plan.meters.some((meter) => needOf(meter, call) > meter.limit);

/** Of waiters on one key that the store did not get to, rejects those who can never fit the limits that it told of. */
export function dropTooLarge(unanswered: readonly Member[], { stored }: Outcome): void {
  for (const { waiter, cohort } of unanswered) {
    const [seat] = cohort.seats;
    const call = seat.callOf(waiter);
    const plan = planInForce(stored, call.plan);
    if (isTooLarge(call, plan)) refuseTooLarge(seat, waiter, plan);
  }
}

/** Rejects those whom the key would have refused as it did `asked`, and for longer than they can wait. */
export function dropAlike(line: Line, asked: Call, outcome: Outcome, refusal: Refusal, nowMs: number): void {
  const untilMs = Math.max(nowMs, refusal.askedMs + refusal.waitMs);
  for (const seat of line.queues.flatMap((queue) => queue.urgentBy(untilMs))) {
    for (const waiter of seat.cohort.urgentBy(untilMs)) {
      const call = seat.callOf(waiter);
      if (isNew(waiter, refusal) || !isSamePlan(call.plan, asked.plan)) continue;
      const plan = planInForce(outcome.stored, call.plan);
      if (isTooLarge(call, plan)) {
        refuseTooLarge(seat, waiter, plan);
        continue;
      }
      const waitMs = leastWaitMs(call, plan, asked, outcome);
      if (waitMs === undefined || !isTooLate(waiter, { askedMs: refusal.askedMs, waitMs }, 0, nowMs)) continue;
      refuse(seat, waiter, refusal.decision);
    }
  }
}

/** `undefined` if the call fits. A limit's wait is known only for a call that needs as much of it as `asked` did. */
function leastWaitMs(call: Call, plan: Plan, asked: Call, outcome: Outcome): number | undefined {
  const { gauges, blockedMs, planLifeMs } = outcome;
  let waitMs = blockedMs > 0 ? blockedMs : undefined;
  for (const [index, meter] of outcome.plan.meters.entries()) {
    const need = needOf(plan.meters[index], call);
    if (gauges[index].used + need <= meter.limit) continue;
    const askedNeed = needOf(meter, asked);
    const knownMs = meter.isConcurrency || need < askedNeed ? 0 : meter.waitMs(gauges[index], askedNeed);
    waitMs = Math.max(waitMs ?? 0, Math.min(knownMs, planLifeMs));
  }
  return waitMs;
}
