import { HeadgateError } from '../../errors.ts';
import { rejectFitToLog } from './client-errors.ts';
import { type Adapter, type ClientState, has } from './clients/adapter.ts';
import { afterFirstConnection, type Run } from './clients/first-connection.ts';
import { adaptGlide, type Glide } from './clients/glide.ts';
import { adaptIoredis, type Ioredis } from './clients/ioredis.ts';
import { adaptNodeRedis, type NodeRedis } from './clients/node-redis.ts';
import { restoreNumbers, restoreNumbersAfterTime } from './clients/numbers.ts';
import { adaptUpstash, type Upstash } from './clients/upstash.ts';

export type { Argument } from './clients/adapter.ts';

// Clients are told apart by their methods: class names are shared or minified, and no client package is imported.

type Method = (...args: never[]) => unknown;

/** A client of ioredis, iovalkey, node-redis, Valkey Glide or Upstash, in its plain, Cluster or Sentinel form. */
export type RedisClient =
  | { readonly defineCommand: Method; readonly evalsha: Method; readonly status: string }
  | { readonly sendCommand: Method; readonly isOpen: boolean }
  | { readonly sendCommand: Method; readonly getSlotMaster: Method }
  | { readonly customCommand: Method; readonly close: Method }
  | { readonly createScript: Method; readonly evalsha: Method };

/** The little that the store needs of a client, in one shape. */
export interface Connection extends ClientState {
  /**
   * Runs a script on the node that holds `keys[0]`, and waits for a first connection for as long as its caller does.
   * It never throws, and no rejection holds a key.
   */
  readonly run: Run;
  /** True when it is known from the start that one script's keys must share a hash tag. */
  readonly isSharded: boolean;
}

/** Recognises a user's client, with no I/O. With a clock of the user's, a reply's time may not be from TIME. */
export function connectionTo(client: unknown, hasClock = false): Connection {
  const adapter = adapt(client);
  const { isCluster, takesBytes, isReady, isClosed } = adapter;
  const run = afterFirstConnection(adapter);
  const withNumbers = hasClock ? restoreNumbers : restoreNumbersAfterTime;
  return {
    isCluster,
    isSharded: isCluster,
    takesBytes,
    isReady,
    isClosed,
    run(command, script, keys, args, caller) {
      try {
        return run(command, script, keys, args, caller).then(withNumbers, rejectFitToLog);
      } catch (error) {
        return Promise.reject(error).catch(rejectFitToLog);
      }
    },
  };
}

function adapt(client: unknown): Adapter {
  if (typeof client === 'object' && client !== null) {
    // Each second test keeps out the client's own pipelines and transactions, which queue commands and run none.
    if (has(client, 'customCommand') && has(client, 'close')) return adaptGlide(client as Glide);
    if (has(client, 'defineCommand') && 'status' in client) return adaptIoredis(client as Ioredis);
    if (has(client, 'sendCommand') && ('isOpen' in client || has(client, 'getSlotMaster'))) {
      return adaptNodeRedis(client as NodeRedis);
    }
    if (has(client, 'evalsha') && has(client, 'createScript')) return adaptUpstash(client as Upstash);
  }
  throw new HeadgateError(
    'INVALID_CONFIG',
    `client must be a client of ioredis, iovalkey, node-redis 4 or later, Valkey Glide or Upstash. ${advice(client)}`,
  );
}

// The value itself is never quoted: a URL or an options object may hold a password.
function advice(client: unknown): string {
  if (typeof client === 'string' || client instanceof URL) return 'For a URL, write client: new Redis(url).';
  if (typeof client === 'function') return 'This is a function or class: pass the client that it makes.';
  if (typeof client === 'object' && client !== null) {
    if (has(client, 'then')) return 'This is a promise: await it first.';
    if ('connection_id' in client) return 'This is node-redis 3 or older: upgrade it, or install ioredis beside it.';
    if (has(client, 'EVALSHA') && has(client, 'multi')) return 'Pass the client itself, not its legacy() form.';
    if (has(client, 'exec') || has(client, 'customCommand')) {
      return 'This is a pipeline or transaction: pass the client itself.';
    }
  }
  return 'Write redisStore({ client: new Redis(url) }).';
}
