import { HeadgateError } from '../../index.ts';
import { LIMITER_OPTIONS } from '../../limiter/config.ts';
import { describe } from '../../limits/check.ts';

export const RULE_OPTIONS = [
  'limits',
  'key',
  'cost',
  'tier',
  'headroom',
  'skip',
  'limiter',
  ...LIMITER_OPTIONS,
] as const;
export const SHARED_OPTIONS = [
  'count',
  'headers',
  'onLimited',
  'address',
  'trustProxy',
  'ipv6Subnet',
  'holdAfterDisconnect',
] as const;
export const ALL_OPTIONS = [...RULE_OPTIONS, 'rules', 'policy', 'values', 'eachLimiter', ...SHARED_OPTIONS] as const;

export function configError(message: string): HeadgateError {
  return new HeadgateError('INVALID_CONFIG', message);
}

export function checkFunction(value: unknown, name: string, example: string): void {
  if (value === undefined || typeof value === 'function') return;
  // A key given as a value stays out of the message.
  const got = name === 'key' ? '' : `, but is ${describe(value)}`;
  throw configError(`${name} must be a function${got}. Write ${name}: ${example}.`);
}

/** Those of `names` that are set in `options`, with their values. */
export function pick<Source extends object, Name extends keyof Source>(
  options: Source,
  names: readonly Name[],
): Partial<Pick<Source, Name>> {
  const picked: Partial<Pick<Source, Name>> = {};
  for (const name of names) if (options[name] !== undefined) picked[name] = options[name];
  return picked;
}

/** The first of `names` that is set in `options`. */
export function firstSet<Source extends object>(
  options: Source,
  names: readonly (keyof Source & string)[],
): string | undefined {
  return names.find((name) => options[name] !== undefined);
}

/** Lets a request wait only for those of the user's functions that are async. */
export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}
