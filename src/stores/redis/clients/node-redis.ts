import { HeadgateError } from '../../../errors.ts';
import { rejectRedirectAsTryAgain } from '../client-errors.ts';
import { type Adapter, type Argument, checkKeyPrefix, has, toWords } from './adapter.ts';

export interface NodeRedis {
  /** A Cluster client has none before 4.6. */
  readonly isOpen?: boolean;
  readonly isReady?: boolean;
  /** How often a plain client has connected, from version 5. */
  readonly socketEpoch?: number;
  readonly options?: { keyPrefix?: unknown; legacyMode?: boolean; disableOfflineQueue?: boolean };
  /** The nodes that a Cluster client has found. Before version 6 it has no `isReady`. */
  readonly masters?: readonly unknown[];
  readonly _keyPrefix?: unknown;
  sendCommand(...args: unknown[]): Promise<unknown>;
}

interface NodeRedisPool {
  execute(task: (client: NodeRedis) => Promise<unknown>): Promise<unknown>;
}

// Overrides the user's type mapping. The command timeout of node-redis 6 stays: it costs next to nothing, and it
// empties the client's offline queue in an outage.
const NODE_REDIS_OPTIONS = { typeMapping: undefined };

export function adaptNodeRedis(client: NodeRedis): Adapter {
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
  const isReady = (): boolean => client.isReady ?? (client.isOpen !== false && client.masters?.length !== 0);
  let wasReady = isReady();
  function isWarmingUp(): boolean {
    wasOpen ||= client.isOpen === true;
    wasReady ||= isReady();
    return !wasReady && client.isOpen === true;
  }
  return {
    isCluster,
    isReady,
    // A Cluster client queues nothing until it has found its nodes. Pools and Sentinel clients wait by themselves.
    isWarmingUp: isCluster || client.options?.disableOfflineQueue ? isWarmingUp : undefined,
    isClosed() {
      wasOpen ||= client.isOpen === true || Boolean(client.socketEpoch);
      return wasOpen && !client.isOpen;
    },
    takesBytes: true,
    send(command, script, keys, args) {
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
