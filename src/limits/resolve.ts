import { HeadgateError, type InputCode } from '../errors.ts';
import { describe, isRecord, MAX_READ_LENGTH } from './check.ts';
import { formatDuration } from './duration.ts';
import { checkLimit } from './limit.ts';
import { parseRates } from './rate.ts';
import type { AnyLimit, NamedLimit } from './types.ts';

export const MAX_LIMITS = 100;
const MAX_NAME_LENGTH = 256;

export interface NamedSetting {
  readonly name: string;
  readonly limit: AnyLimit | 'unlimited';
}

// Marks the one empty record that means no limits. A shared symbol, for the ES module and CommonJS builds.
const MADE_OF_NONE = Symbol.for('headgate.unlimited');

/** Limits in any form that users may write, as a checked and named list in the order given. */
export function resolveLimits(input: unknown, code: InputCode): NamedLimit[] {
  if (isUnlimited(input)) return [];
  if (!isByName(input)) return resolveUnnamed(Array.isArray(input) ? input : [input], code);
  const names = Object.keys(input);
  if (names.length === 0 && MADE_OF_NONE in input) return [];
  checkHowMany(names.length, code);
  return names.flatMap((name) => resolveNamed(name, input[name], code));
}

/** Each name that the limits have, with its one limit, or with none if it is `'unlimited'`. */
export function resolveEachName(input: unknown, code: InputCode): [string, NamedLimit[]][] {
  const limits = resolveLimits(input, code);
  const names = isByName(input) ? Object.keys(input) : limits.map(({ name }) => name);
  return names.map((name) => [name, limits.filter((limit) => limit.name === name)]);
}

/** Copies of `limits` by name, the last of each, as a record that `resolveLimits` takes back even if it is empty. */
export function limitsRecord(limits: readonly NamedSetting[]): Record<string, NamedSetting['limit']> {
  if (limits.length === 0) return Object.defineProperty({}, MADE_OF_NONE, { value: true });
  return Object.fromEntries(limits.map(({ name, limit }) => [name, limit === 'unlimited' ? limit : { ...limit }]));
}

function isByName(input: unknown): input is Record<string, unknown> {
  return isRecord(input) && !('algorithm' in input);
}

function isUnlimited(input: unknown): boolean {
  return typeof input === 'string' && input.length <= MAX_READ_LENGTH && /^\s*unlimited\s*$/i.test(input);
}

function checkHowMany(count: number, code: InputCode): void {
  // An empty list is more often a failed look-up than a wish to let everything through.
  if (count === 0) throw new HeadgateError(code, "limits is empty. For no limits, write 'unlimited'.");
  if (count > MAX_LIMITS) throw new HeadgateError(code, `limits holds ${count} limits. Give at most ${MAX_LIMITS}.`);
}

function resolveNamed(name: string, item: unknown, code: InputCode): NamedLimit[] {
  if (name.length === 0 || name.length > MAX_NAME_LENGTH) {
    throw new HeadgateError(
      code,
      `A limit's name must be 1 to ${MAX_NAME_LENGTH} characters, but is ${describe(name)}.`,
    );
  }
  if (isUnlimited(item)) return [];
  const where = `The limit named ${describe(name)}`;
  const limits = readItem(item, where, code);
  if (limits.length > 1)
    throw new HeadgateError(code, `${where} holds ${limits.length} rates. Give each its own name.`);
  return [{ name, limit: limits[0] }];
}

function resolveUnnamed(items: readonly unknown[], code: InputCode): NamedLimit[] {
  checkHowMany(items.length, code);
  const limits: AnyLimit[] = [];
  for (const item of items) {
    limits.push(...readItem(item, 'A limit', code));
    // One text may hold many rates.
    checkHowMany(limits.length, code);
  }
  const names = new Set<string>();
  return limits.map((limit) => {
    const name = nameOfUnnamed(limit);
    if (names.has(name)) {
      const advice = "Give them names: { requests: '60/min', tokens: '10k/min' }.";
      throw new HeadgateError(code, `Two limits would both be named '${name}'. ${advice}`);
    }
    names.add(name);
    return { name, limit };
  });
}

function nameOfUnnamed(limit: AnyLimit): string {
  if (limit.algorithm === 'concurrency') return 'concurrency';
  return limit.algorithm === 'calendarWindow' ? limit.per : formatDuration(limit.per);
}

function readItem(item: unknown, where: string, code: InputCode): AnyLimit[] {
  if (isUnlimited(item))
    throw new HeadgateError(code, "'unlimited' cannot be in a list. Write it alone, or leave it out.");
  if (typeof item === 'string') return parseRates(item, code);
  if (isRecord(item) && 'algorithm' in item) return [checkLimit(item, code)];
  const advice = "Write a rate such as '100/min', or a limit such as slidingWindow({ limit: 100, per: '1m' }).";
  throw new HeadgateError(
    code,
    `${where} is ${describe(item)}${isRecord(item) ? ' with no algorithm' : ''}. ${advice}`,
  );
}
