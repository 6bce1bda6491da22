import type { Decision } from '../decision.ts';
import { HeadgateError } from '../errors.ts';
import { checkOptions, kindOnly } from '../limits/check.ts';
import { ACQUIRE_ENTRY, CONSUME_ENTRY, type Method, WAIT_ENTRY, WAIT_OPTIONS } from './call.ts';
import { CORE, type Core, type UserEntry } from './core.ts';
import { decide } from './decide.ts';
import type { Entry, Limiter, Permit, WaitOptions } from './types.ts';
import { acquire } from './waiting/acquire.ts';

export const MAX_ENTRIES = 100;

/** Entries whose tiers and limit names are each checked against their own limiter. */
type Entries<Limiters extends readonly unknown[]> = {
  readonly [Index in keyof Limiters]: { limiter: Limiters[Index] } & (Limiters[Index] extends Limiter<
    infer Tier,
    infer Name
  >
    ? Omit<Entry<Tier, Name>, 'limiter'>
    : never);
};

/** One all-or-nothing decision over several keys, several limiters, or both. */
export async function tryConsumeAll<const Limiters extends readonly unknown[]>(
  entries: Entries<Limiters>,
): Promise<Decision> {
  return decide(readEntries(entries, CONSUME_ENTRY));
}

/** Decides like `tryConsumeAll`, and returns one permit for all the entries. */
export async function tryAcquireAll<const Limiters extends readonly unknown[]>(
  entries: Entries<Limiters>,
): Promise<Permit> {
  return decide(readEntries(entries, ACQUIRE_ENTRY)) as Permit | Promise<Permit>;
}

/** Waits its turn for what `tryAcquireAll` decides. It holds up others only at the keys that refuse it. */
export function acquireAll<const Limiters extends readonly unknown[]>(
  entries: Entries<Limiters>,
  options: WaitOptions = {},
): Promise<Permit> {
  return acquire(() => {
    checkOptions(options, WAIT_OPTIONS, 'acquireAll', 'INVALID_ARGUMENT');
    return readEntries(entries, WAIT_ENTRY);
  }, options);
}

const invalid = (message: string): HeadgateError => new HeadgateError('INVALID_ARGUMENT', message);

function readEntries(entries: unknown, method: Method): UserEntry[] {
  if (!Array.isArray(entries) || entries.length === 0 || entries.length > MAX_ENTRIES) {
    const given = Array.isArray(entries) ? `${entries.length} of them` : kindOnly(entries);
    throw invalid(`Pass a list of 1 to ${MAX_ENTRIES} entries, such as [{ limiter, key }], not ${given}.`);
  }
  const checked = Array.from(entries, (entry: Entry | undefined): UserEntry => {
    const core = (entry?.limiter as { [CORE]?: Core } | undefined)?.[CORE];
    if (entry === undefined || core === undefined) {
      throw invalid('Each entry needs a limiter made by createLimiter. Write { limiter, key }.');
    }
    const read = core.readEntry(method, entry.key, entry);
    if (read.call.isPartial)
      throw invalid('An entry cannot be partial, as the decision is all or nothing. Use tryConsume.');
    return read;
  });
  if (!canDecideTogether(checked.map(({ core }) => core))) {
    throw invalid('The limiters of one decision must share a store, or all be in memory. Give them the same store.');
  }
  return checked;
}

export function canDecideTogether(cores: readonly Core[]): boolean {
  return cores.every(({ config }) => cores[0].config.store.canDecideWith(config.store));
}
