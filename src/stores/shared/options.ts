// The options that every shared store takes.

import { HeadgateError } from '../../errors.ts';
import { checkBoolean, checkCount, kindOnly, MAX_READ_LENGTH } from '../../limits/check.ts';
import { parseDuration } from '../../limits/duration.ts';
import type { Duration } from '../../limits/types.ts';
import { checkClock } from '../clock.ts';
import type { Clock } from '../types.ts';
import { DenyCache } from './deny-cache.ts';

export interface SharedOptions {
  /** How long to wait for the store before `onStoreError` decides. Default: 500 ms. */
  timeout?: Duration | undefined;
  /** How many processes share the limits, which `onStoreError: 'local'` divides them by. Default: 1. */
  instances?: number | undefined;
  /** Default: the store's own time. */
  clock?: Clock | undefined;
  /** Stores keys as HMACs with this secret. */
  keySecret?: string | undefined;
  /** Repeats a refusal from memory, for at most 1 s. */
  denyCache?: boolean | undefined;
}

export interface SharedSettings {
  readonly timeoutMs: number;
  readonly instances: number;
  readonly clock: Clock | undefined;
  readonly keySecret: string | undefined;
  readonly denyCache: DenyCache | undefined;
}

const CODE = 'INVALID_CONFIG';

export const SHARED_OPTIONS: readonly string[] = ['timeout', 'instances', 'clock', 'keySecret', 'denyCache'];

/** Refuses huge text before anything reads it. */
export function checkLength(text: unknown, name: string): void {
  if (typeof text !== 'string' || text.length <= MAX_READ_LENGTH) return;
  throw new HeadgateError(CODE, `${name} must be at most 16,384 characters, but has ${text.length}. Shorten it.`);
}

export function readSharedOptions(options: SharedOptions): SharedSettings {
  const { timeout = 500, instances = 1, keySecret, denyCache = false } = options;
  checkLength(keySecret, 'keySecret');
  if (keySecret !== undefined && (typeof keySecret !== 'string' || keySecret === '')) {
    throw new HeadgateError(CODE, `keySecret must be a non-empty string, but is ${kindOnly(keySecret)}.`);
  }
  return {
    timeoutMs: parseDuration(timeout, 'timeout', CODE, { minMs: 1 }),
    instances: checkCount(instances, 'instances', CODE, 1),
    clock: checkClock(options.clock),
    keySecret,
    denyCache: checkBoolean(denyCache, 'denyCache', CODE) ? new DenyCache() : undefined,
  };
}
