import { createLimiter, HeadgateError, type Limiter, type Limits } from '../../index.ts';
import { LIMITER_OPTIONS } from '../../limiter/config.ts';
import { checkChoice, checkCostOption, checkHeadroom, checkTierOption, describe } from '../../limits/check.ts';
import { resolveLimits } from '../../limits/resolve.ts';
import { checkFunction, configError, firstSet, pick } from './options.ts';
import type { PerRequest, RuleOptions } from './types.ts';

/** Put before a rule's keys, to count them apart from the other users of its limiter. Not a public option. */
export const KEY_SCOPE = Symbol('key scope');

export interface ScopedRuleOptions<Args extends unknown[]> extends RuleOptions<Args> {
  [KEY_SCOPE]?: string | undefined;
}

/** Checked options with their limiter made. `limits` is only what each call passes. */
export interface Rule<Args extends unknown[]>
  extends Pick<ScopedRuleOptions<Args>, 'key' | 'cost' | 'tier' | 'limits' | 'headroom' | 'skip' | typeof KEY_SCOPE> {
  limiter: Limiter;
}

export function createRule<Args extends unknown[]>(options: ScopedRuleOptions<Args>): Rule<Args> {
  const { key, cost, tier, headroom, skip } = options;
  checkFunction(key, 'key', "(request) => userIdOf(request), or () => 'global' for one shared count");
  checkFunction(skip, 'skip', '(request) => isInternal(request)');
  checkCostOption(cost);
  if (headroom !== undefined && isFixed(headroom)) checkHeadroom(headroom, 'INVALID_CONFIG');
  const { limiter, limits } = options.limiter === undefined ? ownLimiter(options) : givenLimiter(options);
  checkTier(options);
  return { limiter, key, cost, tier, limits, headroom, skip, [KEY_SCOPE]: options[KEY_SCOPE] };
}

export function isFixed<Args extends unknown[], T>(value: PerRequest<Args, T>): value is T | undefined {
  return typeof value !== 'function';
}

type Limiting<Args extends unknown[]> = Pick<Rule<Args>, 'limiter' | 'limits'>;

function givenLimiter<Args extends unknown[]>(options: RuleOptions<Args>): Limiting<Args> {
  const { limiter, limits } = options;
  if (typeof limiter?.tryAcquire !== 'function') {
    throw configError(`limiter must be what createLimiter() returns, but is ${describe(limiter)}.`);
  }
  const misplaced = firstSet(options, LIMITER_OPTIONS);
  if (misplaced) throw configError(`${misplaced} cannot go with limiter. Pass it to that limiter's createLimiter().`);
  if (limits !== undefined && typeof limits !== 'function') resolveLimits(limits, 'INVALID_CONFIG');
  return { limiter, limits };
}

function ownLimiter<Args extends unknown[]>(options: RuleOptions<Args>): Limiting<Args> {
  const { limits, tiers } = options;
  const create = (fixed: Limits | undefined) => createLimiter({ ...pick(options, LIMITER_OPTIONS), limits: fixed });
  if (limits === undefined && tiers === undefined) {
    throw configError("A rule needs limits, tiers or a limiter. Write limits: '100/min'.");
  }
  if (typeof limits !== 'function') return { limiter: create(limits), limits: undefined };
  if (tiers !== undefined) return { limiter: create(undefined), limits };
  return {
    limiter: create('unlimited'),
    // With nothing to fall back on, a lookup that finds no plan must not let the request by.
    limits: async (...args: Args) => (await limits(...args)) ?? throwNoLimits(),
  };
}

function throwNoLimits(): never {
  throw new HeadgateError('INVALID_ARGUMENT', "The limits function returned nothing. Return limits, or 'unlimited'.");
}

function checkTier<Args extends unknown[]>({ tier, tiers, limiter, onUnknownTier }: RuleOptions<Args>): void {
  if (tier === undefined) return;
  checkTierOption(tier);
  // A given limiter keeps its tiers to itself, and checks each call.
  if (limiter !== undefined || onUnknownTier === 'default') return;
  if (tiers === undefined) throw configError("tier needs tiers. Write tiers: { free: '100/hour', pro: '1000/hour' }.");
  if (typeof tier === 'string') checkChoice(tier, 'tier', Object.keys(tiers), 'INVALID_CONFIG');
}
