// Stored limits as Redis keeps them and sends them back. docs/redis-format.md has the format.

import { Plan } from '../../algorithms/plan.ts';
import { Cache } from '../../limits/cache.ts';
import { CALENDAR_UNITS } from '../../limits/calendar.ts';
import { DAY_MS } from '../../limits/duration.ts';
import type { NamedLimit } from '../../limits/types.ts';
import type { StoredLimits, StoredPart } from '../../rules/record.ts';
import { planOnWire } from './wire.ts';

/** Plans take some ten times the memory of their text. */
const MAX_CACHED_CHARACTERS = 4_000_000;

/** What a part is read back from: the limits as they were given, and for a merge its name. */
type Written = readonly NamedLimit[] | { readonly name: string; readonly limits: readonly NamedLimit[] };

/** The limits in the script's form, and then as text for clients, which starts with a letter. */
function bothFormsOf(plan: Plan, written: Written): string {
  const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return `${planOnWire(plan)},${JSON.stringify(`p${JSON.stringify(written).replace(/[^ -~]/g, escapeUnit)}`)}`;
}

/** Release 0.1.0 fails on an algorithm that it does not know, so it is given the nearest one that it does. */
function standInFor(named: NamedLimit): NamedLimit {
  const { name, limit } = named;
  if (limit.algorithm !== 'calendarWindow') return named;
  return {
    name,
    limit: { algorithm: 'fixedWindow', limit: limit.limit, per: CALENDAR_UNITS[limit.per].mostDays * DAY_MS },
  };
}

export function storedPlanOnWire(plan: Plan): string {
  const forms = bothFormsOf(plan, plan.limits);
  if (plan.meters.every(({ calendar }) => calendar === undefined)) return `[${forms}]`;
  const standIns = plan.limits.map(standInFor);
  return `[${bothFormsOf(new Plan(standIns), standIns)},${forms}]`;
}

export function mergeOnWire({ name, plan }: StoredPart): string {
  return `[${bothFormsOf(plan, { name: name as string, limits: plan.limits })}]`;
}

const known = new Cache<StoredLimits<StoredPart>>(MAX_CACHED_CHARACTERS, (text) => text.length);

/** `text` is a letter, and then a list of the parts' own texts without theirs. */
export function storedLimitsIn(text: string): StoredLimits<StoredPart> {
  const partOf = (written: Written): StoredPart =>
    'name' in written
      ? { name: written.name, plan: new Plan(written.limits) }
      : { name: undefined, plan: new Plan(written) };
  return known.get(text) ?? known.set(text, JSON.parse(text.slice(1)).map(partOf));
}
