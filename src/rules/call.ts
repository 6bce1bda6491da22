// What the rules are asked, and what they answer.

import type { Gauge } from '../algorithms/meter.ts';
import type { Plan } from '../algorithms/plan.ts';
import type { Cost } from './cost.ts';
import type { StoredLimits, StoredPart } from './record.ts';

// Modes: what a call does if it passes.
export const PEEK = 0;
export const CONSUME = 1;
/** Consumes, and reports where each charge went. */
export const HOLD = 2;

// Verdicts. Where several apply, the highest is given.
export const ALLOWED = 0;
/** The outage policy's refusal, which no store gives. */
export const UNAVAILABLE = 1;
export const LIMITED = 2;
export const BLOCKED = 3;
export const TOO_LARGE = 4;
/** The limits in force hold a concurrency limit, and the call takes no permit. */
export const NEEDS_PERMIT = 5;
/** The call would start one more limit on a key that has as many in use as it may. */
export const TOO_MANY_LIMITS = 6;

/** Whether the verdict finds fault with the call itself. Its caller gets an error, and nothing is written. */
export const isMistake = (verdict: number): boolean => verdict >= NEEDS_PERMIT;

/** In place of a block's id, on a key with no strikes. */
export const NO_BLOCK = 0;

/** A `blockFor` that grows. */
export interface Growth {
  /** The block for each strike. The last repeats. */
  readonly lengthsMs: readonly number[];
  readonly forgetAfterMs: number;
}

/** What is asked for a key. */
export interface Call {
  /** Applies unless the key has stored limits. */
  readonly plan: Plan;
  readonly mode: number;
  readonly cost: Cost;
  readonly isPartial: boolean;
  /** The share of each limit that it must leave. */
  readonly headroom: number;
  readonly isShadow: boolean;
  /** The block that going over a rate limit begins, or with `growth` the first of them. 0 for none. */
  readonly blockForMs: number;
  /** A call that begins no block has it too, since it decides what its refund lifts. */
  readonly growth: Growth | undefined;
  readonly label: string | undefined;
}

/** What the rules made of a call. */
export interface Outcome {
  /** The limits that were in force. */
  plan: Plan;
  /** The key's own limits, of which `plan` is made in whole or in part. */
  stored: StoredLimits<StoredPart> | undefined;
  /** How much longer the plan is in force: `Infinity` but for stored limits with a `ttl`. */
  planLifeMs: number;
  verdict: number;
  /** How many of the cost's `units` were charged. */
  granted: number;
  blockedMs: number;
  strikes: number;
  /** The latest block that was a strike or repeated one. */
  blockId: number;
  /** One for each of the plan's meters, after any charge. */
  gauges: Gauge[];
  /** How long ago this was true: above 0 only for a refusal repeated from the deny cache. */
  ageMs: number;
}

/** Whether one entry's outcome keeps all those decided with it from being charged. */
export function stopsDecision(call: Call, { verdict }: Outcome): boolean {
  return isMistake(verdict) || (verdict !== ALLOWED && !call.isShadow);
}

export function newOutcome(plan: Plan, verdict: number, gauges: Gauge[]): Outcome {
  return {
    plan,
    stored: undefined,
    planLifeMs: Infinity,
    verdict,
    granted: 0,
    blockedMs: 0,
    strikes: 0,
    blockId: NO_BLOCK,
    gauges,
    ageMs: 0,
  };
}
