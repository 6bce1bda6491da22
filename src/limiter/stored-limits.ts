// A key's stored limits, from and to the form in which users write them.

import { Plan } from '../algorithms/plan.ts';
import { HeadgateError } from '../errors.ts';
import { checkBoolean, checkOptions, describe } from '../limits/check.ts';
import { parseDuration } from '../limits/duration.ts';
import { limitsRecord, type NamedSetting, resolveEachName } from '../limits/resolve.ts';
import { MAX_MERGES } from '../rules/limits.ts';
import type { StoredLimits, StoredPart } from '../rules/record.ts';
import { planOf } from './call.ts';
import type { Config } from './config.ts';
import type { Core } from './core.ts';
import type { SetLimitsOptions } from './types.ts';

const CODE = 'INVALID_ARGUMENT';

export async function setLimits(
  core: Core,
  key: string,
  limits: unknown,
  options: SetLimitsOptions = {},
): Promise<void> {
  checkOptions(options, ['ttl', 'merge'], 'setLimits', CODE);
  const { ttl = Infinity, merge = false } = options;
  const ttlMs = parseDuration(ttl, 'ttl', CODE, { minMs: 1, maxMs: Infinity });
  if (!checkBoolean(merge, 'merge', CODE)) return core.table.setLimits(key, planOf(limits), ttlMs);
  if (await core.table.mergeLimits(key, readMerges(core.config, limits), ttlMs)) return;
  const advice = 'Merge fewer names, or remove them all with clearLimits.';
  throw new HeadgateError(
    CODE,
    `A key keeps at most ${MAX_MERGES} merged limits, so none of these was stored. ${advice}`,
  );
}

function readMerges({ limitNames }: Config, limits: unknown): StoredPart[] {
  const merges = resolveEachName(limits, CODE).map(([name, named]) => ({ name, plan: new Plan(named) }));
  if (merges.length === 0) {
    const advice = "To lift one limit, write { month: 'unlimited' } with its name; to lift all, leave merge out.";
    throw new HeadgateError(CODE, `merge overrides limits by name, but 'unlimited' names none. ${advice}`);
  }
  const unknown = limitNames.size > 0 && merges.find(({ name }) => !limitNames.has(name));
  if (unknown) {
    const advice = `Name one of ${[...limitNames].map(describe).join(', ')}, as in setLimits(key, { name: '100/min' })`;
    throw new HeadgateError(CODE, `merge names ${describe(unknown.name)}, but no limit has that name. ${advice}.`);
  }
  return merges;
}

/** Copies of all that is stored, by name. */
export function writtenLimits(stored: StoredLimits<StoredPart>): Record<string, NamedSetting['limit']> {
  const settingsOf = ({ name, plan }: StoredPart): readonly NamedSetting[] =>
    name !== undefined && plan.limits.length === 0 ? [{ name, limit: 'unlimited' }] : plan.limits;
  return limitsRecord(stored.flatMap(settingsOf));
}
