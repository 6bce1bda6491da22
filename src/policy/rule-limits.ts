import { resolveLimits } from '../limits/resolve.ts';
import type { NamedLimit } from '../limits/types.ts';
import type { Rule } from './types.ts';

/** The limits that a rule applies in a tier, or with none. */
export function limitsOf({ options }: Rule, tier: string | undefined): NamedLimit[] {
  const limits = tier === undefined ? options.limits : options.tiers?.[tier];
  return limits === undefined ? [] : resolveLimits(limits, 'INVALID_CONFIG');
}
