// ioredis and iovalkey.

import { slotOf } from '../keys.ts';
import { type Adapter, type Argument, checkKeyPrefix, type Send, toWords } from './adapter.ts';

export interface Ioredis {
  readonly status: string;
  readonly isCluster?: boolean;
  readonly manuallyClosing?: boolean;
  readonly reconnectTimeout?: unknown;
  readonly options: {
    keyPrefix?: unknown;
    enableAutoPipelining?: boolean;
    enableOfflineQueue?: boolean;
    host?: string;
    port?: number;
  };
  connect(): Promise<unknown>;
  evalsha(script: string, keyCount: number, keys: string[], args: Argument[]): Promise<unknown>;
  eval(script: string, keyCount: number, keys: string[], args: Argument[]): Promise<unknown>;
  pipeline(commands: Argument[][]): { exec(): Promise<[error: unknown, reply: unknown][]> };
}

interface IoredisCluster extends Ioredis {
  /** For each slot the addresses of its nodes, the master's first. */
  readonly slots: readonly (readonly string[] | undefined)[];
  nodes(role: 'master'): Ioredis[];
}

export function adaptIoredis(client: Ioredis): Adapter {
  const { keyPrefix, enableAutoPipelining, enableOfflineQueue } = client.options;
  checkKeyPrefix(keyPrefix);
  const isCluster = client.isCluster === true;
  const sendPlainly: Send = (command, script, keys, args) =>
    command === 'EVALSHA'
      ? client.evalsha(script, keys.length, keys, args)
      : client.eval(script, keys.length, keys, args);
  // On Cluster, iovalkey's auto-pipelining takes the script for the key, and then fails on its mix of nodes.
  const sendInOwnPipeline: Send = async (command, script, keys, args) => {
    const [[error, reply]] = await client.pipeline([toWords(command.toLowerCase(), script, keys, args)]).exec();
    if (error) throw error;
    return reply;
  };
  return {
    isCluster,
    takesBytes: true,
    // 'wait' is a lazyConnect client, which only a command will start.
    isReady: () => client.status === 'ready' || client.status === 'wait',
    isClosed: () => client.status === 'end' || wasClosedBetweenTries(client),
    isWarmingUp: enableOfflineQueue === false ? warmUpOf(client) : undefined,
    send: isCluster && enableAutoPipelining ? sendInOwnPipeline : sendPlainly,
  };
}

/** ioredis 5 and iovalkey then cancel the next try, but never reach 'end'. */
function wasClosedBetweenTries({ status, manuallyClosing, reconnectTimeout }: Ioredis): boolean {
  return manuallyClosing === true && !reconnectTimeout && (status === 'reconnecting' || status === 'disconnecting');
}

function warmUpOf(client: Ioredis): (key: string) => boolean {
  let wasReady = client.status === 'ready';
  return (key) => {
    if (client.status === 'ready') {
      wasReady = true;
      return client.isCluster === true && isNodeConnecting(client as IoredisCluster, key);
    }
    // A failure reaches the client's own 'error' listeners.
    if (client.status === 'wait') client.connect().catch(() => {});
    return !wasReady;
  };
}

/** A Cluster client connects to a node with the first command for it, and refuses others until that is done. */
function isNodeConnecting(cluster: IoredisCluster, key: string): boolean {
  const connecting = cluster.nodes('master').filter(({ status }) => status === 'connecting' || status === 'connect');
  if (connecting.length === 0) return false;
  const tag = key.slice(key.indexOf('{') + 1, key.indexOf('}'));
  const address = cluster.slots[slotOf(tag)]?.[0];
  return connecting.some(({ options }) => `${options.host}:${options.port}` === address);
}
