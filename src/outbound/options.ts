import { HeadgateError } from '../errors.ts';
import type { Cost } from '../limiter/types.ts';
import {
  checkCostOption,
  checkCount,
  checkGroup,
  checkHeadroom,
  checkOptions,
  checkPriority,
  checkTierOption,
  describe,
} from '../limits/check.ts';
import { parseDuration } from '../limits/duration.ts';
import { keyText } from '../limits/key.ts';
import type { Duration, Key } from '../limits/types.ts';
import type { Fetch } from './request.ts';

type FromRequest<T> = T | ((request: Request) => T | Promise<T>);

// biome-ignore lint/suspicious/noConfusingVoidType: a function that returns nothing on some paths must compile.
type RealCost<Name extends string> = Cost<Name> | null | undefined | void;

/** The options of `throttledFetch`. */
export interface ThrottledFetchOptions<Name extends string = string, Tier extends string = string> {
  /** Whose allowance a request spends. Default: its host. */
  key?: FromRequest<Key> | undefined;
  /** Default: 1. A function may read the request's body. */
  cost?: FromRequest<Cost<Name>> | undefined;
  /** Which of the limiter's tiers applies. Default: its `limits`. */
  tier?: FromRequest<Tier | undefined>;
  /** Higher goes first, within a process. Default: 0. */
  priority?: FromRequest<number | undefined>;
  /** Such as a tenant. At one priority, groups take turns. `null`, as for a missing header, is no group. */
  group?: FromRequest<string | number | null | undefined>;
  /** The share of every limit, from 0 to under 1, that a request must leave for others. Default: 0. */
  headroom?: FromRequest<number | undefined>;
  /**
   * Gives the real cost, or nothing to keep the estimate. `response` is a copy of the one that is returned, and gets its
   * bytes as the caller reads them. If this throws, or the body is cancelled or breaks first, the estimate stays.
   */
  settle?: ((response: Response, request: Request) => RealCost<Name> | Promise<RealCost<Name>>) | undefined;
  /** What sends the requests. Default: the global `fetch`. */
  fetch?: Fetch | undefined;
  /** How many more times a refused request is sent. Default: 2. */
  retries?: number | undefined;
  /** The longest that one call waits for its turns, retries included. Default: 1 minute. */
  maxWait?: Duration | undefined;
  /** The longest pause that a response can impose. Default: 1 hour. */
  maxPause?: Duration | undefined;
}

export interface Settings extends Omit<ThrottledFetchOptions, 'maxWait' | 'maxPause'> {
  readonly fetch: Fetch;
  readonly retries: number;
  readonly maxWaitMs: number;
  readonly maxPauseMs: number;
}

const CODE = 'INVALID_CONFIG';
/** Those that are passed on to `acquire`. */
export const ACQUIRE_OPTIONS = ['cost', 'tier', 'priority', 'group', 'headroom'] as const;
const OPTIONS = ['key', ...ACQUIRE_OPTIONS, 'settle', 'fetch', 'retries', 'maxWait', 'maxPause'];

export function readOptions(options: ThrottledFetchOptions): Settings {
  checkOptions(options, OPTIONS, 'throttledFetch', CODE);
  const { key, cost, tier, priority, group, headroom, settle } = options;
  // The global is read now, so that the result can itself be installed as the global.
  const { fetch = globalThis.fetch, retries = 2, maxWait = '1m', maxPause = '1h' } = options;
  if (typeof fetch !== 'function') {
    throw new HeadgateError(CODE, `fetch must be a function like the global fetch, but is ${describe(fetch)}.`);
  }
  if (settle !== undefined && typeof settle !== 'function') {
    const advice = "Write settle: (response) => Number(response.headers.get('x-cost')).";
    throw new HeadgateError(CODE, `settle must be a function, but is ${describe(settle)}. ${advice}`);
  }
  if (isFixed(key)) checkKey(key);
  checkCostOption(cost);
  checkTierOption(tier);
  if (isFixed(priority)) checkPriority(priority, CODE);
  if (isFixed(group) && group !== null) checkGroup(group, CODE);
  if (isFixed(headroom)) checkHeadroom(headroom, CODE);
  return {
    key,
    cost,
    tier,
    priority,
    group,
    headroom,
    settle,
    fetch,
    retries: checkCount(retries, 'retries', CODE),
    maxWaitMs: parseDuration(maxWait, 'maxWait', CODE, { maxMs: Infinity }),
    maxPauseMs: parseDuration(maxPause, 'maxPause', CODE),
  };
}

/** Whether it is given as a value. What a function gives is checked by `acquire`. */
const isFixed = (option: unknown): boolean => option !== undefined && typeof option !== 'function';

function checkKey(key: unknown): void {
  try {
    keyText(key);
  } catch (error) {
    throw new HeadgateError(CODE, (error as Error).message);
  }
}
