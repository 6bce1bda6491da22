// Mistakes that show only in what a store answers. The call goes ahead, and each gets one warning.

import { describe } from '../limits/check.ts';
import { type Call, type Outcome, PEEK } from '../rules/call.ts';
import type { Cost } from '../rules/cost.ts';
import { warnOnce } from '../warn.ts';
import { hasLimitNamed } from './call.ts';
import type { Core, Ruling } from './core.ts';
import { warnIfShadowCounts } from './shadow.ts';

export function checkOutcome(core: Core, key: string, call: Call, outcome: Outcome): void {
  if (outcome.stored !== undefined) checkStoredNames(core, outcome, call.cost);
  if (call.isShadow && call.mode !== PEEK) warnIfShadowCounts(core.name, core.table, key, call, outcome);
}

export function checkRuling({ entries, outcomes }: Ruling): void {
  for (let index = 0; index < entries.length; index++) {
    const { core, key, call } = entries[index];
    const outcome = outcomes[index];
    if (outcome !== undefined) checkOutcome(core, key, call, outcome);
  }
}

/** For the cost given to `settle`. In a joint permit, each name concerns only the limiters that have it. */
export function checkRealCost({ entries, outcomes }: Ruling, { units, byLimit }: Cost): void {
  for (const [index, { core, call }] of entries.entries()) {
    const outcome = outcomes[index];
    if (outcome?.stored === undefined) continue;
    const own = [...(byLimit ?? [])].filter(([name]) => hasLimitNamed(core.config, call.plan, name as string));
    checkStoredNames(core, outcome, { units, byLimit: new Map(own) });
  }
}

/** Warns if the cost names a limit that a key's stored limits lack. What was made unlimited is lacking on purpose. */
function checkStoredNames(core: Core, { stored = [] }: Outcome, { byLimit }: Cost): void {
  const [{ name: mergedName, plan }] = stored;
  const { meters } = plan;
  if (byLimit === undefined || mergedName !== undefined || meters.length === 0) return;
  for (const name of byLimit.keys()) {
    if (typeof name !== 'string' || meters.some((meter) => meter.name === name)) continue;
    if (stored.some((part) => part.name === name)) continue;
    warnOnce(
      `stored limits ${core.name} ${name}`,
      `A call to limiter ${describe(core.name)} has a cost for ${describe(name)}, but its key's stored limits have no ` +
        `limit of that name, so that cost is not counted. Give setLimits a limit named ${describe(name)}: stored ` +
        'limits take the place of all others.',
    );
  }
}
