import { HeadgateError } from '../../errors.ts';
import { checkBoolean, checkCount, checkOptions, describe } from '../../limits/check.ts';
import { Corrector } from '../shared/corrector.ts';
import { isWellFormed } from '../shared/key-speller.ts';
import { checkLength, readSharedOptions, SHARED_OPTIONS, type SharedOptions } from '../shared/options.ts';
import type { Store } from '../types.ts';
import { connectionTo, type RedisClient } from './clients.ts';
import { KeyNames } from './keys.ts';
import { Router } from './router.ts';
import { throughShardedProxy } from './sharded-proxy.ts';
import { RedisStore } from './store.ts';

/** The options of `redisStore`. */
export interface RedisStoreOptions extends SharedOptions {
  /** Your own client: ioredis, iovalkey, node-redis, Valkey Glide or Upstash. It is never closed. */
  client: RedisClient;
  /** The start of every key. Default: `'hg'`. */
  prefix?: string | undefined;
  /** How many hash tags keys are spread over. Default: 16. */
  shards?: number | undefined;
  /** Batches by shard from the start, for a proxy such as twemproxy that routes a script by its first key. */
  shardedProxy?: boolean | undefined;
}

const CODE = 'INVALID_CONFIG';
const OPTIONS = ['client', 'prefix', 'shards', 'shardedProxy', ...SHARED_OPTIONS];
const MAX_SHARDS = 1024;

/** A store on Redis or Valkey, shared by every process that uses it. Making one does no I/O. */
export function redisStore(options: RedisStoreOptions): Store {
  checkOptions(options, OPTIONS, 'redisStore', CODE);
  const { prefix = 'hg', shards = 16, shardedProxy = false } = options;
  const direct = connectionTo(options.client, options.clock !== undefined);
  checkLength(prefix, 'prefix');
  if (typeof prefix !== 'string' || prefix === '' || /[{}]/.test(prefix) || !isWellFormed(prefix)) {
    const advice = "The store chooses each key's hash tag. Write, for example, prefix: 'myapp'.";
    throw new HeadgateError(CODE, `prefix must be text with no braces, but is ${describe(prefix)}. ${advice}`);
  }
  const { timeoutMs, instances, clock, keySecret, denyCache } = readSharedOptions(options);
  const names = new KeyNames(prefix, checkCount(shards, 'shards', CODE, 1, MAX_SHARDS), keySecret);
  const isProxied = checkBoolean(shardedProxy, 'shardedProxy', CODE);
  const connection = isProxied ? throughShardedProxy(direct, names.shardPrefixes[0]) : direct;
  const router = new Router(connection, names.shardPrefixes, timeoutMs, clock);
  return new RedisStore({ names, router, corrector: new Corrector(router, denyCache), clock, denyCache }, instances);
}
