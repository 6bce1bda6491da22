// A route's cost, where the app has several rules for it to draw on.
import type { Cost, Limiter, Limits } from '../../index.ts';
import { hasLimit } from '../../limiter/set-up.ts';
import { isRecord } from '../../limits/check.ts';
import type { Rule } from './rule.ts';

/** The option that holds it. Not a public one: beside `rules`, a plain `cost` is a mistake. */
export const ROUTE_COST = Symbol('route cost');

/** A rule whose limits are known. */
interface Payer {
  readonly limiter: Limiter;
  readonly limits?: Limits | undefined;
}

/** What each payer is charged: all of a number, and of a cost by name the names that it has limits for. */
export function shareCost<Args extends unknown[]>(
  cost: Cost | undefined,
  payers: readonly Payer[],
  rules: readonly Rule<Args>[],
): (Cost | undefined)[] {
  if (!isRecord(cost)) return payers.map(() => cost);
  const has = ({ limiter, limits }: Payer, name: string) => hasLimit(limiter, name, limits);
  const mightHave = ({ limiter, limits }: Rule<Args>, name: string) =>
    typeof limits === 'function' || has({ limiter, limits }, name);
  const isMisspelt = (name: string) =>
    payers.length === rules.length
      ? !payers.some((payer) => has(payer, name))
      : !rules.some((rule) => mightHave(rule, name));

  return payers.map((payer) => {
    // A misspelt name is passed on, for the limiter to refuse.
    const share = Object.entries(cost).filter(([name]) => has(payer, name) || isMisspelt(name));
    return share.length === 0 ? undefined : (Object.fromEntries(share) as Cost);
  });
}
