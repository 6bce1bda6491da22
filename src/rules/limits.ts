// Which limits are in force on a key.

import type { Meter } from '../algorithms/meter.ts';
import { Plan } from '../algorithms/plan.ts';
import { MAX_LIMITS } from '../limits/resolve.ts';
import type { NamedLimit } from '../limits/types.ts';
import type { RecordView, StoredLimits, StoredPart, TimedPart } from './record.ts';

export const MAX_MERGES: number = MAX_LIMITS;

/** The parts that have not ended by `clockMs`, if there are any. */
export function liveParts(stored: StoredLimits | undefined, clockMs: number): StoredLimits | undefined {
  if (stored === undefined || soonestEndMs(stored) > clockMs) return stored;
  const live = stored.filter(({ untilMs }) => untilMs > clockMs);
  return live.length > 0 ? live : undefined;
}

export function soonestEndMs(stored: StoredLimits): number {
  let endMs = Infinity;
  for (const { untilMs } of stored) endMs = Math.min(endMs, untilMs);
  return endMs;
}

/** The key's own limits, if it has any now. */
export function storedLimitsOf({ storedLimits }: RecordView, clockMs: number): StoredLimits | undefined {
  return liveParts(storedLimits, clockMs);
}

const lastMerged = new WeakMap<StoredLimits<StoredPart>, { base: Plan; plan: Plan }>();

/** What applies to a call. */
export function planInForce(stored: StoredLimits<StoredPart> | undefined, callPlan: Plan): Plan {
  if (stored === undefined) return callPlan;
  const isReplaced = stored[0].name === undefined;
  const base = isReplaced ? stored[0].plan : callPlan;
  if (isReplaced && stored.length === 1) return base;
  let merged = lastMerged.get(stored);
  if (merged?.base !== base) {
    merged = { base, plan: withMerges(base, isReplaced ? stored.slice(1) : stored) };
    lastMerged.set(stored, merged);
  }
  return merged.plan;
}

/** A merge takes the place of the limit of its name, or else comes last. The rest keep their meters, which costs name. */
function withMerges(base: Plan, merges: readonly StoredPart[]): Plan {
  const unplaced = new Map(merges.map(({ name, plan }) => [name, plan]));
  const names = new Set(unplaced.keys());
  const limits: NamedLimit[] = [];
  const meters: Meter[] = [];
  const add = (plan: Plan | undefined, index: number): void => {
    if (plan === undefined || plan.meters.length === 0) return;
    limits.push(plan.limits[index]);
    meters.push(plan.meters[index]);
  };
  base.meters.forEach(({ name }, index) => {
    if (names.has(name)) add(unplaced.get(name), 0);
    else add(base, index);
    unplaced.delete(name);
  });
  for (const plan of unplaced.values()) add(plan, 0);
  return new Plan(limits, meters);
}

/** Replaces all that is stored, merges too. No plan clears it. */
export function storeLimits(record: RecordView, plan: Plan | undefined, ttlMs: number, clockMs: number): void {
  record.storedLimits = plan && [{ name: undefined, plan, untilMs: clockMs + ttlMs }];
}

/** Stores merges in place of any of their names. If the key would have too many, it changes nothing and says no. */
export function mergeLimits(
  record: RecordView,
  merges: readonly StoredPart[],
  ttlMs: number,
  clockMs: number,
): boolean {
  const byName = new Map<string | undefined, TimedPart>();
  for (const part of storedLimitsOf(record, clockMs) ?? []) byName.set(part.name, part);
  for (const { name, plan } of merges) byName.set(name, { name, plan, untilMs: clockMs + ttlMs });
  if (byName.size - Number(byName.has(undefined)) > MAX_MERGES) return false;
  record.storedLimits = [...byName.values()];
  return true;
}
