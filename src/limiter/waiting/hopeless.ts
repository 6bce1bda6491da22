// Ends the wait of those who are known to be too late, or too large, without waiting for their turn.

import type { Plan } from '../../algorithms/plan.ts';
import type { Decision, Reason } from '../../decision.ts';
import { TOO_LARGE } from '../../rules/call.ts';
import { planInForce } from '../../rules/limits.ts';
import { assumedOutcome, decisionOf, withWait } from '../figures.ts';
import type { Seat } from './cohort.ts';
import { type Hold, isNew, isTooLate, type Refusal } from './hold.ts';
import type { Queue } from './queue.ts';
import type { Waiter } from './waiter.ts';

/** Ends a wait on the word of one key. */
export function refuse({ index }: Seat, waiter: Waiter, decision: Decision): void {
  const reasons: (Reason | undefined)[] = [];
  reasons[index] = decision.reason;
  waiter.end({ decision, reasons });
}

/** Whether the refusal tells which limits apply. Without the store, the key may have stored limits that nobody here knows. */
export const knowsLimits = ({ decision, isPlanLasting }: Refusal): boolean => !decision.degraded && isPlanLasting;

/** Whether a waiter cannot pass in time, if it and those ahead of it take `spanMs` once the hold has ended. */
export function isHopeless(waiter: Waiter, hold: Hold, spanMs: number, nowMs: number): boolean {
  if (waiter === hold.waiter || !knowsLimits(hold.refusal)) return false;
  return spanMs === Infinity || isTooLate(waiter, hold.refusal, spanMs, nowMs);
}

export function refuseHopeless(
  seat: Seat,
  waiter: Waiter,
  { refusal }: Hold,
  plan: Plan,
  spanMs: number,
  nowMs: number,
): void {
  const waitMs = Math.max(0, refusal.askedMs + refusal.waitMs - nowMs) + spanMs;
  if (spanMs === Infinity) refuseTooLarge(seat, waiter, plan);
  else refuse(seat, waiter, withWait(refusal.decision, waitMs || refusal.decision.retryAfterMs));
}

export function refuseTooLarge(seat: Seat, waiter: Waiter, plan: Plan): void {
  const { core, call } = waiter.wish.merged[seat.index];
  refuse(seat, waiter, decisionOf(core.name, call, assumedOutcome(plan, TOO_LARGE, seat.line.store.clock), false));
}

/** Judges each waiter by the hold and by those before it in its cohort. False if that takes a newer answer. */
export function dropHopeless(queue: Queue, hold: Hold, nowMs: number): boolean {
  const { refusal } = hold;
  let isSettled = true;
  for (const seat of queue.uncounted) {
    if (countIn(seat, hold, nowMs)) queue.uncounted.delete(seat);
    else isSettled = false;
  }
  for (let seat = queue.mostUrgent; seat !== undefined; seat = queue.mostUrgent) {
    const waiter = seat.cohort.mostUrgent as Waiter;
    if (!isTooLate(waiter, refusal, 0, nowMs)) break;
    if (isNew(waiter, refusal)) return false;
    if (waiter === hold.waiter && hold.ending) waiter.end(hold.ending);
    else refuse(seat, waiter, refusal.decision);
    // The next one may cost less.
    if (waiter === hold.waiter) return false;
  }
  return isSettled;
}

function countIn(seat: Seat, hold: Hold, nowMs: number): boolean {
  for (let waiter = seat.firstUncounted; waiter !== undefined; waiter = seat.firstUncounted) {
    const plan = planInForce(hold.refusal.stored, seat.callOf(waiter).plan);
    const spanMs = seat.spanMsWith(waiter, plan);
    if (!isHopeless(waiter, hold, spanMs, nowMs)) seat.count(waiter, plan);
    else if (isNew(waiter, hold.refusal)) return false;
    else refuseHopeless(seat, waiter, hold, plan, spanMs, nowMs);
  }
  return true;
}
