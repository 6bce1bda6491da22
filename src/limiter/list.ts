// Walks a limiter's keys, and inspects a few at a time.

import { checkChoice, checkOptions } from '../limits/check.ts';
import { keyOfText } from '../limits/read-key.ts';
import { ALLOWED, type Call, type Outcome } from '../rules/call.ts';
import { afterIo } from '../runtime.ts';
import { isRecordError } from '../stores/record-error.ts';
import { warnOnce } from '../warn.ts';
import { PEEK_AT } from './call.ts';
import type { Core } from './core.ts';
import { inspectionOf, peekInStore } from './inspect.ts';
import { KeySet } from './key-set.ts';
import type { Inspection, KeyState, ListOptions } from './types.ts';

const CODE = 'INVALID_ARGUMENT';
/** The most that a deciding call ever waits behind. */
const KEYS_PER_STEP = 128;

type Filter = (outcome: Outcome) => boolean;

const FILTERS: Record<KeyState, Filter> = {
  all: () => true,
  blocked: ({ blockedMs }) => blockedMs > 0,
  limited: ({ verdict }) => verdict !== ALLOWED,
  custom: ({ stored }) => stored !== undefined,
};
const STATES = Object.keys(FILTERS) as KeyState[];

export async function* list(core: Core, options: ListOptions = {}): AsyncGenerator<Inspection, void> {
  checkOptions(options, ['state', 'tier', 'limits'], 'list', CODE);
  const { state = 'all', tier, limits } = options;
  const isWanted = FILTERS[checkChoice(state, 'state', STATES, CODE)];
  // Who is blocked or has stored limits is the same in every tier, so a limiter with only tiers need not be told one.
  const lacksLimits = core.config.plan === undefined && tier === undefined && limits === undefined;
  const isLimitless = lacksLimits && (state === 'blocked' || state === 'custom');
  const call = core.readCall(PEEK_AT, { tier, limits: isLimitless ? 'unlimited' : limits });
  const listed = new KeySet();
  for await (const page of core.table.keys()) {
    for (let start = 0; start < page.length; start += KEYS_PER_STEP) {
      const texts = page.slice(start, start + KEYS_PER_STEP);
      const inspections = await Promise.all(texts.map((text) => inspectIfWanted(core, text, call, isWanted)));
      for (const [index, inspection] of inspections.entries()) {
        if (inspection !== undefined && listed.add(texts[index])) yield inspection;
      }
      // On a store that answers at once, nothing else would let timers and I/O in.
      await new Promise<void>(afterIo);
    }
  }
}

async function inspectIfWanted(
  core: Core,
  text: string,
  call: Call,
  isWanted: Filter,
): Promise<Inspection | undefined> {
  try {
    const outcome = await peekInStore(core, text, call);
    const key = isWanted(outcome) ? keyOfText(text) : undefined;
    if (key === undefined) return undefined;
    const inspection = inspectionOf(core, key, call, outcome);
    // A blank key may have usage under other limits than these, or be a record that has ended and awaits clean-up.
    return !isBlank(inspection) || (await core.table.hasUsage(text)) ? inspection : undefined;
  } catch (error) {
    if (!isRecordError(error)) throw error;
    const { message } = error as Error;
    warnOnce(`list ${core.name} ${message}`, `${message} The list of limiter '${core.name}' leaves that key out.`);
    return undefined;
  }
}

function isBlank({ limits, blockedForMs, strikes, storedLimits }: Inspection): boolean {
  return blockedForMs === 0 && strikes === 0 && storedLimits === undefined && limits.every(({ used }) => used === 0);
}
