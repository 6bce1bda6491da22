// Entries on one record become one, so that a store checks their summed cost once.

import { Plan } from '../algorithms/plan.ts';
import { HeadgateError } from '../errors.ts';
import type { NamedLimit } from '../limits/types.ts';
import { sumOfCosts } from '../rules/cost.ts';
import { isSameKey, type Table } from '../stores/backend.ts';
import type { UserCall } from './call.ts';
import type { UserEntry } from './core.ts';

/** Bounds the work of one decision on one record, which a script cannot split. */
const MAX_LIMITS_PER_KEY = 1000;

/** Up to this many, a search is quicker than a map. A policy may bring a thousand. */
export const FEW_ENTRIES = 32;

const isSameRecord = (a: UserEntry, b: UserEntry): boolean => isSameKey(a, b) && a.call.isShadow === b.call.isShadow;

/** Groups entries by record in the order given, shadow ones last, as stores take them. */
export function groupByRecord(entries: readonly UserEntry[]): UserEntry[][] {
  const groups: UserEntry[][] = [];
  const byTable = entries.length > FEW_ENTRIES ? new Map<Table, UserEntry[][]>() : undefined;
  for (const entry of entries) {
    const candidates = byTable === undefined ? groups : (byTable.get(entry.table) ?? []);
    const group = candidates.find(([first]) => isSameRecord(first, entry));
    if (group) {
      group.push(entry);
    } else {
      const started = [entry];
      groups.push(started);
      byTable?.set(entry.table, [...candidates, started]);
    }
  }
  return groups.sort(([a], [b]) => Number(a.call.isShadow) - Number(b.call.isShadow));
}

export function mergeEntries(group: readonly UserEntry[]): UserEntry {
  return group.length === 1 ? group[0] : { ...group[0], call: mergeCalls(group.map(({ call }) => call)) };
}

/** One call with every limit of these, each charged by the calls that have it. */
function mergeCalls(calls: readonly UserCall[]): UserCall {
  const limits = new Map<string, { named: NamedLimit; count: number }>();
  for (const call of calls) {
    call.plan.meters.forEach((meter, index) => {
      // Two counts for one usage must both hold, so the lower applies.
      if (meter.limit < (limits.get(meter.id)?.count ?? Infinity)) {
        limits.set(meter.id, { named: call.plan.limits[index], count: meter.limit });
      }
    });
  }
  if (limits.size > MAX_LIMITS_PER_KEY) {
    throw new HeadgateError('INVALID_ARGUMENT', 'The entries give one key more than 1,000 limits. Give it fewer.');
  }
  const [first] = calls;
  const isOnePlan = calls.every(({ plan }) => plan === first.plan);
  const plan = isOnePlan ? first.plan : new Plan([...limits.values()].map(({ named }) => named));
  const { blockForMs, growth } = calls.reduce((a, b) => (b.blockForMs > a.blockForMs ? b : a));
  return {
    ...first,
    plan,
    cost: sumOfCosts(calls, plan),
    headroom: Math.max(...calls.map(({ headroom }) => headroom)),
    blockForMs,
    growth,
    label: calls.find(({ label }) => label !== undefined)?.label,
  };
}
