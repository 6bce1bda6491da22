import { HeadgateError } from '../errors.ts';
import type { Cost } from '../limiter/types.ts';
import { checkCount, checkOptions, describe, isRecord } from '../limits/check.ts';
import { parseDuration } from '../limits/duration.ts';
import { keyText } from '../limits/key.ts';
import type { Duration, Key } from '../limits/types.ts';
import type { Fetch } from './request.ts';

type FromRequest<T> = T | ((request: Request) => T | Promise<T>);

export interface ThrottledFetchOptions<Name extends string = string> {
  /** Whose allowance a request spends. Default: its host. */
  key?: FromRequest<Key> | undefined;
  /** Default: 1. A function may read the request's body. */
  cost?: FromRequest<Cost<Name>> | undefined;
  /** What sends the requests. Default: the global `fetch`. */
  fetch?: Fetch | undefined;
  /** How many more times a refused request is sent. Default: 2. */
  retries?: number | undefined;
  /** The longest that one call waits for its turns, retries included. Default: 1 minute. */
  maxWait?: Duration | undefined;
  /** The longest pause that a response can impose. Default: 1 hour. */
  maxPause?: Duration | undefined;
}

export interface Settings {
  readonly key: FromRequest<Key> | undefined;
  readonly cost: FromRequest<Cost> | undefined;
  readonly fetch: Fetch;
  readonly retries: number;
  readonly maxWaitMs: number;
  readonly maxPauseMs: number;
}

const CODE = 'INVALID_CONFIG';

export function readOptions(options: ThrottledFetchOptions): Settings {
  checkOptions(options, ['key', 'cost', 'fetch', 'retries', 'maxWait', 'maxPause'], 'throttledFetch', CODE);
  // The global is read now, so that the result can itself be installed as the global.
  const { key, cost, fetch = globalThis.fetch, retries = 2, maxWait = '1m', maxPause = '1h' } = options;
  if (typeof fetch !== 'function') {
    throw new HeadgateError(CODE, `fetch must be a function like the global fetch, but is ${describe(fetch)}.`);
  }
  if (key !== undefined && typeof key !== 'function') checkKey(key);
  if (cost !== undefined && typeof cost !== 'function' && !isRecord(cost)) checkCount(cost, 'cost', CODE);
  return {
    key,
    cost,
    fetch,
    retries: checkCount(retries, 'retries', CODE),
    maxWaitMs: parseDuration(maxWait, 'maxWait', CODE, { maxMs: Infinity }),
    maxPauseMs: parseDuration(maxPause, 'maxPause', CODE),
  };
}

function checkKey(key: unknown): void {
  try {
    keyText(key);
  } catch (error) {
    throw new HeadgateError(CODE, (error as Error).message);
  }
}
