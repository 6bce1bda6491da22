// What a key looks like now. It comes from the store itself: never from the deny cache or the outage policy.

import { checkOptions } from '../limits/check.ts';
import { keyText } from '../limits/key.ts';
import { keyOfText, labelOf } from '../limits/read-key.ts';
import type { Key } from '../limits/types.ts';
import { ALLOWED, type Call, isMistake, type Outcome } from '../rules/call.ts';
import { PEEK_AT } from './call.ts';
import type { Core } from './core.ts';
import { decisionOf } from './figures.ts';
import { writtenLimits } from './stored-limits.ts';
import type { Inspection, InspectOptions } from './types.ts';

export async function inspect(core: Core, key: Key, options: InspectOptions = {}): Promise<Inspection> {
  const text = keyText(key);
  checkOptions(options, ['tier', 'limits'], 'inspect', 'INVALID_ARGUMENT');
  const call = core.readCall(PEEK_AT, options);
  return inspectionOf(core, keyOfText(text) ?? key, call, await peekInStore(core, text, call));
}

export async function peekInStore({ config, table }: Core, key: string, call: Call): Promise<Outcome> {
  const outcome = (await config.store.decide([{ table, key, call }]))[0] as Outcome;
  // A key that has no room for one more limit can still be looked at.
  return isMistake(outcome.verdict) ? { ...outcome, verdict: ALLOWED } : outcome;
}

export function inspectionOf(core: Core, key: Key, call: Call, outcome: Outcome): Inspection {
  const { stored } = outcome;
  return {
    key,
    label: labelOf(key),
    limits: decisionOf(core.name, call, outcome, false).limits,
    blockedForMs: outcome.blockedMs,
    strikes: outcome.strikes,
    storedLimits: stored && writtenLimits(stored),
    storedLimitsForMs: stored && outcome.planLifeMs,
  };
}
