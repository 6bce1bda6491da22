// Keeps a shadow limiter from changing what an enforcing one of its name decides.

import { describe } from '../limits/check.ts';
import { APART_PREFIX } from '../limits/key.ts';
import type { Call, Outcome } from '../rules/call.ts';
import { isSameKey, type Table } from '../stores/backend.ts';
import { warnOnce } from '../warn.ts';
import type { Config } from './config.ts';
import type { UserEntry } from './core.ts';

/** The ids of the limits that this process's enforcing limiters have on each table. */
const enforcedIds = new WeakMap<Table, Set<string>>();
const tablesWithApartKeys = new WeakSet<Table>();

export function noteLimiter(table: Table, { name, isShadow, plan, tiers }: Config): void {
  if (isShadow || name === undefined) return;
  const ids = enforcedIds.get(table) ?? new Set();
  enforcedIds.set(table, ids);
  for (const each of [plan, ...tiers.values()]) for (const { id } of each?.meters ?? []) ids.add(id);
}

export function forgetLimiters(table: Table): void {
  enforcedIds.delete(table);
}

/** Gives a shadow entry a record of its own, if an enforcing entry of the decision has the same one. */
export function setApart(entry: UserEntry, _index: number, entries: readonly UserEntry[]): UserEntry {
  const { table, key, call } = entry;
  if (!call.isShadow || !entries.some((other) => !other.call.isShadow && isSameKey(other, entry))) {
    return entry;
  }
  tablesWithApartKeys.add(table);
  return { ...entry, key: APART_PREFIX + key };
}

/** The key, and the one that its shadow entries may have been set apart on. */
export function withApartKey(table: Table, key: string): string[] {
  return tablesWithApartKeys.has(table) ? [key, APART_PREFIX + key] : [key];
}

/** Warns if a shadow call has used a record in a way that an enforcing limiter will feel. */
export function warnIfShadowCounts(
  name: string,
  table: Table,
  key: string,
  call: Call,
  { plan, stored }: Outcome,
): void {
  const ids = enforcedIds.get(table);
  if (ids === undefined || key.startsWith(APART_PREFIX)) return;
  const hasStoredLimits = stored !== undefined;
  if (call.blockForMs === 0 && !plan.meters.some(({ id }) => hasStoredLimits || ids.has(id))) return;
  warnOnce(
    `shadow ${name}`,
    `A shadow limiter and an enforcing one are both named ${describe(name)} on one store, so the shadow one's calls ` +
      `count against the other. Give it a name of its own, such as name: ${describe(`${name}-shadow`)}.`,
  );
}
