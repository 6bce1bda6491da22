// Checks that a middleware can make when it is set up, of calls that it will make later.

import { HeadgateError } from '../errors.ts';
import type { Limits } from '../limits/types.ts';
import { hasLimitNamed, planOf, readCall, TRY_ACQUIRE } from './call.ts';
import { CORE, type Core } from './core.ts';
import { canDecideTogether } from './joint.ts';
import type { CallOptions, Limiter } from './types.ts';

const coreOf = (limiter: Limiter): Core | undefined => (limiter as { [CORE]?: Core })[CORE];

/** Throws unless the limiters can be in one decision. */
export function checkJoinable(limiters: readonly Limiter[]): void {
  if (canDecideTogether(limiters.flatMap((limiter) => coreOf(limiter) ?? []))) return;
  throw new HeadgateError(
    'INVALID_CONFIG',
    'rules are decided as one, so they must share a store. Give each of them the same store.',
  );
}

/** Which of a call's options are found only when it is made. */
export interface Unknowns {
  readonly hasDynamicTier: boolean;
  readonly hasDynamicLimits: boolean;
}

/** Throws if no call with these options could work. */
export function checkCallAtSetUp(limiter: Limiter, options: CallOptions, unknowns: Unknowns): void {
  const config = coreOf(limiter)?.config;
  if (config === undefined) return;
  const tier = unknowns.hasDynamicTier ? [...config.tiers.keys()][0] : options.tier;
  // Limits found for each call may stand in for a missing tier, and may have any names.
  const call = unknowns.hasDynamicLimits ? { tier, limits: 'unlimited' } : { ...options, tier };
  try {
    readCall(config, TRY_ACQUIRE, call);
  } catch (error) {
    throw error instanceof HeadgateError ? new HeadgateError('INVALID_CONFIG', error.message) : error;
  }
}

/** Whether a call that passes `limits` may give a cost for the limit of this name. */
export function hasLimit(limiter: Limiter, name: string, limits: Limits | undefined): boolean {
  const config = coreOf(limiter)?.config;
  if (config === undefined) return false;
  return limits === undefined ? config.limitNames.has(name) : hasLimitNamed(config, planOf(limits), name);
}

export function hasTiers(limiter: Limiter): boolean {
  return (coreOf(limiter)?.config.tiers.size ?? 0) > 0;
}
