// Entries on one record become one part, so that a store checks their summed cost once.
import { Plan } from '../algorithms/plan.ts';
import { HeadgateError } from '../errors.ts';
import type { NamedLimit } from '../limits/types.ts';
import { costTo } from '../stores/backend.ts';
import type { UserCall } from './call.ts';
import type { Part } from './core.ts';

/** The script unpacks a record's numbers onto Lua's stack, which holds 8,000. */
const MAX_LIMITS_PER_KEY = 1000;

const isSameRecord = (a: Part, b: Part): boolean =>
  a.table === b.table && a.key === b.key && a.call.isShadow === b.call.isShadow;

/** Groups entries by record in the order given, shadow ones last, as stores take them. */
export function groupByRecord(entries: readonly Part[]): Part[][] {
  const groups: Part[][] = [];
  for (const entry of entries) {
    const group = groups.find(([first]) => isSameRecord(first, entry));
    if (group) group.push(entry);
    else groups.push([entry]);
  }
  return groups.sort(([a], [b]) => Number(a.call.isShadow) - Number(b.call.isShadow));
}

export function mergeParts(group: readonly Part[]): Part {
  return group.length === 1 ? group[0] : { ...group[0], call: mergeCalls(group.map(({ call }) => call)) };
}

/** One call with every limit of these, each charged by the calls that have it. */
export function mergeCalls(calls: readonly UserCall[]): UserCall {
  if (calls.length === 1) return calls[0];
  const limits = new Map<string, { named: NamedLimit; count: number }>();
  const planCosts = new Map<string, number>();
  for (const call of calls) {
    call.plan.meters.forEach((meter, index) => {
      planCosts.set(meter.id, (planCosts.get(meter.id) ?? 0) + costTo(meter, call, call.plan));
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
  const total = (costOf: (call: UserCall) => number): number => calls.reduce((sum, call) => sum + costOf(call), 0);
  const names = calls.flatMap(({ costs }) => [...(costs?.keys() ?? [])]);
  return {
    ...first,
    plan: calls.every(({ plan }) => plan === first.plan)
      ? first.plan
      : new Plan([...limits.values()].map(({ named }) => named)),
    cost: total(({ cost }) => cost),
    costs: new Map(names.map((name) => [name, total(({ cost, costs }) => costs?.get(name) ?? cost)])),
    planCosts,
    blockForMs: Math.max(...calls.map(({ blockForMs }) => blockForMs)),
    label: calls.find(({ label }) => label !== undefined)?.label,
  };
}
