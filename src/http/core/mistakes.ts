// Finds at set-up what the limiter would refuse in every request.
import { HeadgateError, type Limits } from '../../index.ts';
import { checkCallAtSetUp, checkJoinable } from '../../limiter/set-up.ts';
import { warnOnce } from '../../warn.ts';
import type { Gate } from './gate.ts';
import { shareCost } from './route-cost.ts';
import { isFixed, type Rule } from './rule.ts';

/** `mayGetTier` is whether a rule with no `tier` may be given one later, by a route. */
export function checkForMistakes<Args extends unknown[]>(gate: Gate<Args>, { mayGetTier = false } = {}): void {
  const { rules, skip, routeCost } = gate;
  const payers = rules.filter((rule): rule is Rule<Args> & { limits: Limits | undefined } => isFixed(rule.limits));
  const shares = isFixed(routeCost) ? shareCost(routeCost, payers, rules) : [];

  for (const rule of rules) {
    const { limiter, cost, tier, limits } = rule;
    const call = {
      cost: shares[(payers as Rule<Args>[]).indexOf(rule)] ?? (isFixed(cost) ? cost : undefined),
      tier: isFixed(tier) ? tier : undefined,
      limits: isFixed(limits) ? limits : undefined,
    };
    const hasDynamicTier = !isFixed(tier) || (mayGetTier && tier === undefined);
    const check = () => checkCallAtSetUp(limiter, call, { hasDynamicTier, hasDynamicLimits: !isFixed(limits) });
    throwOrWarn(check, (skip ?? rule.skip) !== undefined);
  }
  // Rules that can be skipped may never meet in one request.
  const alwaysJoined = rules.filter((rule) => rule.skip === undefined).map((rule) => rule.limiter);
  throwOrWarn(() => checkJoinable(alwaysJoined), skip !== undefined);
}

/** An app whose skipped requests are served must still start. */
function throwOrWarn(check: () => void, canBeSkipped: boolean): void {
  try {
    check();
  } catch (error) {
    if (!canBeSkipped || !(error instanceof HeadgateError)) throw error;
    warnOnce(`mistake ${error.message}`, `every request that is not skipped will fail: ${error.message}`);
  }
}
