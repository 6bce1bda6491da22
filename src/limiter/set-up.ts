// Checks that a middleware can make when it is set up, of calls that it will make later.

import { HeadgateError } from '../errors.ts';
import { readCall, TRY_ACQUIRE } from './call.ts';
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
  // Limits found for each call may stand in for a tier, and may have any names.
  if (config === undefined || unknowns.hasDynamicLimits) return;
  const tier = unknowns.hasDynamicTier ? [...config.tiers.keys()][0] : options.tier;
  try {
    readCall(config, TRY_ACQUIRE, { ...options, tier });
  } catch (error) {
    throw error instanceof HeadgateError ? new HeadgateError('INVALID_CONFIG', error.message) : error;
  }
}
