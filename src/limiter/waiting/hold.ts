import type { Decision } from '../../decision.ts';
import type { Outcome } from '../../rules/call.ts';
import { needOf } from '../../rules/cost.ts';
import { knownWaitMs } from '../../rules/verdict.ts';
import { isRequestBound } from '../../runtime.ts';
import type { UserEntry } from '../core.ts';
import { placesHeld } from '../key-state.ts';
import type { Ending, Waiter } from './waiter.ts';

/** What one key said when it refused a waiter. */
export interface Refusal {
  /** Of this key alone, so that it may be given to those behind. */
  readonly decision: Decision;
  readonly askedMs: number;
  readonly askedTick: number;
  /** Nobody passes sooner than this after `askedMs`. 0 if the wait is unknown. */
  readonly waitMs: number;
  readonly stored: Outcome['stored'];
  /** False under stored limits with a `ttl`, which tell nothing of the wait further back in the line. */
  readonly isPlanLasting: boolean;
  /** Whether it may end with no sign, sooner than the line would ask anyway. */
  readonly isPolled: boolean;
}

/** Why a queue is asleep. */
export interface Hold {
  readonly waiter: Waiter;
  readonly refusal: Refusal;
  /** The store's whole answer to that waiter, if it was the one asked about. */
  readonly ending: Ending | undefined;
  /** The refusal is not trusted past this. */
  readonly pollAtMs: number;
}

export function refusalOf(
  decision: Decision,
  { table, key, call }: UserEntry,
  outcome: Outcome,
  asked: Pick<Refusal, 'askedMs' | 'askedTick'>,
): Refusal {
  const { plan, stored, gauges, blockedMs, planLifeMs } = outcome;
  const isHeldElsewhere = plan.meters.some((meter, index) => {
    const { used } = gauges[index];
    return meter.isConcurrency && used + needOf(meter, call) > meter.limit && used > placesHeld(table, key, meter);
  });
  // When stored limits end, others apply.
  const waitMs =
    decision.reason === 'unavailable' ? 0 : Math.max(blockedMs, Math.min(knownWaitMs(call, outcome), planLifeMs));
  const isUnsure = isHeldElsewhere || isRequestBound || planLifeMs < Infinity;
  return {
    decision,
    askedMs: asked.askedMs,
    askedTick: asked.askedTick,
    waitMs,
    stored,
    isPlanLasting: planLifeMs === Infinity,
    // A refusal made without the store says nothing of what the store will say once it is back.
    isPolled: decision.degraded || (isUnsure && waitMs === 0),
  };
}

/** `Infinity` if the wait is unknown. */
export const dueAtMs = ({ askedMs, waitMs }: Refusal): number => (waitMs > 0 ? askedMs + waitMs : Infinity);

/** Whether it came after the store was asked. Much may have changed since, so that answer cannot reject it. */
export const isNew = ({ arrival }: Waiter, { askedTick }: Refusal): boolean => arrival > askedTick;

/** `spanMs` is how long those ahead of it must take, once the refusal has ended. */
export function isTooLate(
  { wish }: Waiter,
  { askedMs, waitMs }: Pick<Refusal, 'askedMs' | 'waitMs'>,
  spanMs: number,
  nowMs: number,
): boolean {
  return askedMs + waitMs + spanMs > wish.deadlineMs || (waitMs === 0 && wish.deadlineMs <= nowMs);
}
