import { HeadgateError } from '../../errors.ts';
import { rejectFitToLog, rejectRedirectAsTryAgain } from './client-errors.ts';

// Clients are told apart by their methods: class names are shared or minified, and no client package is imported.

type Method = (...args: never[]) => unknown;

/** A client of ioredis, iovalkey, node-redis, Valkey Glide or Upstash, in its plain, Cluster or Sentinel form. */
export type RedisClient =
  | { readonly defineCommand: Method; readonly evalsha: Method; readonly status: string }
  | { readonly sendCommand: Method; readonly isOpen: boolean }
  | { readonly sendCommand: Method; readonly getSlotMaster: Method }
  | { readonly customCommand: Method; readonly close: Method }
  | { readonly createScript: Method; readonly evalsha: Method };

export type Argument = string | Uint8Array;

/** The little that the store needs of a client, in one shape. */
export interface Connection {
  /** True when the client is known to be a Cluster client. */
  readonly isCluster: boolean;
  /** False for a client whose arguments must be text. */
  readonly takesBytes: boolean;
  /** False only when the client says that it is not connected. */
  isReady(): boolean;
  /** True when the client was closed, or has given up: it will not connect again unless its owner tells it to. */
  isClosed(): boolean;
  /** Runs a script on the node that holds `keys[0]`. It never throws, and no rejection holds a key. */
  run(command: 'EVALSHA' | 'EVAL', script: string, keys: string[], args: Argument[]): Promise<unknown>;
}

interface Ioredis {
  readonly status: string;
  readonly isCluster?: boolean;
  readonly manuallyClosing?: boolean;
  readonly reconnectTimeout?: unknown;
  readonly options: {
    keyPrefix?: unknown;
    enableAutoPipelining?: boolean;
    stringNumbers?: boolean;
    redisOptions?: { stringNumbers?: boolean };
  };
  evalsha(script: string, keyCount: number, keys: string[], args: Argument[]): Promise<unknown>;
  eval(script: string, keyCount: number, keys: string[], args: Argument[]): Promise<unknown>;
  pipeline(commands: Argument[][]): { exec(): Promise<[error: unknown, reply: unknown][]> };
}

interface NodeRedis {
  /** A Cluster client has none before 4.6. */
  readonly isOpen?: boolean;
  readonly isReady?: boolean;
  /** How often a plain client has connected, from version 5. */
  readonly socketEpoch?: number;
  readonly options?: { keyPrefix?: unknown; legacyMode?: boolean };
  readonly _keyPrefix?: unknown;
  sendCommand(...args: unknown[]): Promise<unknown>;
}

interface NodeRedisPool {
  execute(task: (client: NodeRedis) => Promise<unknown>): Promise<unknown>;
}

interface Glide {
  readonly isClosed?: boolean;
  customCommand(words: Argument[], options: { decoder: number }): Promise<unknown>;
}

interface Upstash {
  evalsha(script: string, keys: string[], args: Argument[]): Promise<unknown>;
  eval(script: string, keys: string[], args: Argument[]): Promise<unknown>;
}

/** Recognises a user's client, with no I/O. */
export function connectionTo(client: unknown): Connection {
  const { isCluster, takesBytes, isReady, isClosed, run } = adapt(client);
  return {
    isCluster,
    takesBytes,
    isReady,
    isClosed,
    run(command, script, keys, args) {
      try {
        return run(command, script, keys, args).catch(rejectFitToLog);
      } catch (error) {
        return Promise.reject(error).catch(rejectFitToLog);
      }
    },
  };
}

function adapt(client: unknown): Connection {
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

function has(client: object, method: string): boolean {
  return typeof (client as Record<string, unknown>)[method] === 'function';
}

function adaptIoredis(client: Ioredis): Connection {
  const { keyPrefix, enableAutoPipelining, stringNumbers, redisOptions } = client.options;
  checkKeyPrefix(keyPrefix);
  const isCluster = client.isCluster === true;
  const sendPlainly: Connection['run'] = (command, script, keys, args) =>
    command === 'EVALSHA'
      ? client.evalsha(script, keys.length, keys, args)
      : client.eval(script, keys.length, keys, args);
  // On Cluster, iovalkey's auto-pipelining takes the script for the key, and then fails on its mix of nodes.
  const sendInOwnPipeline: Connection['run'] = async (command, script, keys, args) => {
    const [[error, reply]] = await client.pipeline([toWords(command.toLowerCase(), script, keys, args)]).exec();
    if (error) throw error;
    return reply;
  };
  const send = isCluster && enableAutoPipelining ? sendInOwnPipeline : sendPlainly;
  return {
    isCluster,
    takesBytes: true,
    // 'wait' is a lazyConnect client, which only a command will start.
    isReady: () => client.status === 'ready' || client.status === 'wait',
    isClosed: () => client.status === 'end' || wasClosedBetweenTries(client),
    run: stringNumbers || redisOptions?.stringNumbers ? (...call) => send(...call).then(restoreNumbers) : send,
  };
}

/** ioredis 5 and iovalkey then cancel the next try, but never reach 'end'. */
function wasClosedBetweenTries({ status, manuallyClosing, reconnectTimeout }: Ioredis): boolean {
  return manuallyClosing === true && !reconnectTimeout && (status === 'reconnecting' || status === 'disconnecting');
}

/** Text in a reply always starts with a letter, so the rest were integers. */
function restoreNumbers(reply: unknown): unknown {
  if (Array.isArray(reply)) return reply.map(restoreNumbers);
  return typeof reply === 'string' && /^-?\d/.test(reply) ? Number(reply) : reply;
}

// Overrides the user's type mapping. The command timeout of node-redis 6 stays: it costs next to nothing, and it
// empties the client's offline queue in an outage.
const NODE_REDIS_OPTIONS = { typeMapping: undefined };

function adaptNodeRedis(client: NodeRedis): Connection {
  if (client.options?.legacyMode) {
    throw new HeadgateError('INVALID_CONFIG', 'client is in legacyMode. Pass a client made without that option.');
  }
  // sendCommand() ignores keyPrefix, and only a plain client shows it in its options. evalSha() would apply it, but
  // routes wrongly on node-redis 4 Cluster.
  const prefix = checkKeyPrefix(client._keyPrefix ?? client.options?.keyPrefix);
  const isCluster = has(client, 'getSlotMaster');
  const isSentinel = has(client, 'getSentinelNode') || has(client, 'release');
  const sendOnPool = 'totalClients' in client && inOrderOn(client as unknown as NodeRedisPool);
  // A closed client looks like one that has yet to be opened.
  let wasOpen = client.isOpen === true;
  return {
    isCluster,
    isReady: () => client.isReady ?? client.isOpen ?? true,
    isClosed() {
      wasOpen ||= client.isOpen === true || Boolean(client.socketEpoch);
      return wasOpen && !client.isOpen;
    },
    takesBytes: true,
    run(command, script, keys, args) {
      wasOpen ||= client.isOpen === true;
      const words = toWords(command, script, prefix ? keys.map((key) => prefix + key) : keys, args);
      if (isCluster)
        return client.sendCommand(words[3], false, words, NODE_REDIS_OPTIONS).catch(rejectRedirectAsTryAgain);
      if (isSentinel) return client.sendCommand(false, words, NODE_REDIS_OPTIONS);
      return sendOnPool ? sendOnPool(words) : client.sendCommand(words, NODE_REDIS_OPTIONS);
    },
  };
}

/** Commands on a pool's several connections would overtake each other, so all that are waiting borrow one together. */
function inOrderOn(pool: NodeRedisPool): (words: Argument[]) => Promise<unknown> {
  const waiting: { words: Argument[]; resolve(reply: unknown): void; reject(error: unknown): void }[] = [];
  let isSending = false;
  async function sendWaiting(): Promise<void> {
    isSending = true;
    while (waiting.length > 0) {
      const group = waiting.splice(0);
      const sendOn = (client: NodeRedis) =>
        Promise.all(
          group.map(({ words, resolve, reject }) =>
            client.sendCommand(words, NODE_REDIS_OPTIONS).then(resolve, reject),
          ),
        );
      try {
        await pool.execute(sendOn);
      } catch (error) {
        for (const { reject } of group) reject(error);
      }
      // The pool takes its connection back a moment after it answers. Asked sooner, it would open another.
      await undefined;
    }
    isSending = false;
  }
  return (words) =>
    new Promise((resolve, reject) => {
      waiting.push({ words, resolve, reject });
      if (!isSending) sendWaiting();
    });
}

// Glide's Decoder.String, whatever the client's default.
const GLIDE_OPTIONS = { decoder: 1 };

function adaptGlide(client: Glide): Connection {
  const isCluster = has(client, 'invokeScriptWithRoute');
  return {
    isCluster,
    takesBytes: true,
    isReady: () => true,
    isClosed: () => client.isClosed === true,
    run(command, script, keys, args) {
      const reply = client.customCommand(toWords(command, script, keys, args), GLIDE_OPTIONS);
      return isCluster ? reply.catch(rejectRedirectAsTryAgain) : reply;
    },
  };
}

function adaptUpstash(client: Upstash): Connection {
  return {
    isCluster: false,
    takesBytes: false,
    isReady: () => true,
    isClosed: () => false,
    run: (command, script, keys, args) =>
      (command === 'EVALSHA' ? client.evalsha(script, keys, args) : client.eval(script, keys, args)).then(restoreText),
  };
}

/** Upstash reads text as JSON where it can, so 'true' and 'null' come back as values. */
function restoreText(reply: unknown): unknown {
  if (Array.isArray(reply)) return reply.map(restoreText);
  return typeof reply === 'number' ? reply : String(reply);
}

function toWords(command: string, script: string, keys: string[], args: Argument[]): Argument[] {
  return ([command, script, String(keys.length)] as Argument[]).concat(keys, args);
}

function checkKeyPrefix(keyPrefix: unknown): string {
  if (keyPrefix === undefined || keyPrefix === null) return '';
  if (typeof keyPrefix === 'string' && !/[{}]/.test(keyPrefix)) return keyPrefix;
  throw new HeadgateError(
    'INVALID_CONFIG',
    "The client's keyPrefix must be a string with no braces, since the store chooses each key's hash tag. " +
      'Pass a client without it, and write redisStore({ client, prefix }).',
  );
}
