// What the rules are asked, and what they answer.

import type { Gauge } from '../algorithms/meter.ts';
import type { Plan } from '../algorithms/plan.ts';
import type { Cost } from './cost.ts';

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

/** What is asked for a key. */
export interface Call {
  /** Applies unless the key has stored limits. */
  readonly plan: Plan;
  readonly mode: number;
  readonly cost: Cost;
  readonly isPartial: boolean;
  readonly isShadow: boolean;
  readonly blockForMs: number;
  readonly label: string | undefined;
}

/** What the rules made of a call. */
export interface Outcome {
  /** The limits that were in force. */
  plan: Plan;
  /** How much longer they are: `Infinity` but for stored limits with a `ttl`. */
  planLifeMs: number;
  verdict: number;
  /** How many of the cost's `units` were charged. */
  granted: number;
  blockedMs: number;
  /** One for each of the plan's meters, after any charge. */
  gauges: Gauge[];
  /** How long ago this was true: above 0 only for a refusal repeated from the deny cache. */
  ageMs: number;
}

export function newOutcome(plan: Plan, verdict: number, gauges: Gauge[]): Outcome {
  return { plan, planLifeMs: Infinity, verdict, granted: 0, blockedMs: 0, gauges, ageMs: 0 };
}
