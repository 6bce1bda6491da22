import { HeadgateError } from '../../errors.ts';
import { checkBoolean, checkCount, checkOptions, describe, kindOnly, MAX_READ_LENGTH } from '../../limits/check.ts';
import { parseDuration } from '../../limits/duration.ts';
import type { Duration } from '../../limits/types.ts';
import { checkClock } from '../clock.ts';
import { DenyCache } from '../shared/deny-cache.ts';
import { isWellFormed } from '../shared/key-speller.ts';
import type { Clock, Store } from '../types.ts';
import { connectionTo, type RedisClient } from './clients.ts';
import { Corrector } from './corrector.ts';
import { KeyNames } from './keys.ts';
import { Router } from './router.ts';
import { throughShardedProxy } from './sharded-proxy.ts';
import { RedisStore } from './store.ts';

export interface RedisStoreOptions {
  /** Your own client: ioredis, iovalkey, node-redis, Valkey Glide or Upstash. It is never closed. */
  client: RedisClient;
  /** The start of every key. Default: `'hg'`. */
  prefix?: string | undefined;
  /** How long to wait for Redis before `onStoreError` decides. Default: 500 ms. */
  timeout?: Duration | undefined;
  /** How many processes share the limits, which `onStoreError: 'local'` divides them by. Default: 1. */
  instances?: number | undefined;
  /** How many hash tags keys are spread over. Default: 16. */
  shards?: number | undefined;
  /** Batches by shard from the start, for a proxy such as twemproxy that routes a script by its first key. */
  shardedProxy?: boolean | undefined;
  /** Default: Redis's own time. */
  clock?: Clock | undefined;
  /** Stores keys as HMACs with this secret. */
  keySecret?: string | undefined;
  /** Repeats a refusal from memory, for at most 1 s. */
  denyCache?: boolean | undefined;
}

const CODE = 'INVALID_CONFIG';
const OPTIONS = [
  'client',
  'prefix',
  'timeout',
  'instances',
  'shards',
  'shardedProxy',
  'clock',
  'keySecret',
  'denyCache',
];
const MAX_SHARDS = 1024;

/** A store on Redis or Valkey, shared by every process that uses it. Making one does no I/O. */
export function redisStore(options: RedisStoreOptions): Store {
  checkOptions(options, OPTIONS, 'redisStore', CODE);
  const { prefix = 'hg', timeout = 500, instances = 1, shards = 16, keySecret, denyCache = false } = options;
  const direct = connectionTo(options.client, options.clock !== undefined);
  for (const [name, text] of Object.entries({ prefix, keySecret })) {
    if (typeof text !== 'string' || text.length <= MAX_READ_LENGTH) continue;
    throw new HeadgateError(CODE, `${name} must be at most 16,384 characters, but has ${text.length}. Shorten it.`);
  }
  if (typeof prefix !== 'string' || prefix === '' || /[{}]/.test(prefix) || !isWellFormed(prefix)) {
    const advice = "The store chooses each key's hash tag. Write, for example, prefix: 'myapp'.";
    throw new HeadgateError(CODE, `prefix must be text with no braces, but is ${describe(prefix)}. ${advice}`);
  }
  if (keySecret !== undefined && (typeof keySecret !== 'string' || keySecret === '')) {
    throw new HeadgateError(CODE, `keySecret must be a non-empty string, but is ${kindOnly(keySecret)}.`);
  }
  const clock = checkClock(options.clock);
  const names = new KeyNames(prefix, checkCount(shards, 'shards', CODE, 1, MAX_SHARDS), keySecret);
  const { shardedProxy = false } = options;
  const isProxied = checkBoolean(shardedProxy, 'shardedProxy', CODE);
  const connection = isProxied ? throughShardedProxy(direct, names.shardPrefixes[0]) : direct;
  const router = new Router(
    connection,
    names.shardPrefixes,
    parseDuration(timeout, 'timeout', CODE, { minMs: 1 }),
    clock,
  );
  const cache = checkBoolean(denyCache, 'denyCache', CODE) ? new DenyCache() : undefined;
  const corrector = new Corrector(router, cache);
  return new RedisStore(
    { names, router, corrector, clock, denyCache: cache },
    checkCount(instances, 'instances', CODE, 1),
  );
}
