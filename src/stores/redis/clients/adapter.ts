// What each client is made to look like, and what the adapters share.

import { HeadgateError } from '../../../errors.ts';

export type Argument = string | Uint8Array;

export type Send = (command: 'EVALSHA' | 'EVAL', script: string, keys: string[], args: Argument[]) => Promise<unknown>;

export interface ClientState {
  /** True when the client is known to be a Cluster client. */
  readonly isCluster: boolean;
  /** False for a client whose arguments must be text. */
  readonly takesBytes: boolean;
  /** False only when the client says that it is not connected. */
  isReady(): boolean;
  /** True when the client was closed, or has given up: it will not connect again unless its owner tells it to. */
  isClosed(): boolean;
}

export interface Adapter extends ClientState {
  readonly send: Send;
  /**
   * Whether a command for this key would be refused only because a first connection is still being made. It starts a
   * lazy one. Clients that queue such commands themselves have no need of it.
   */
  readonly isWarmingUp?: ((key: string) => boolean) | undefined;
}

export function has(client: object, method: string): boolean {
  return typeof (client as Record<string, unknown>)[method] === 'function';
}

export function toWords(command: string, script: string, keys: string[], args: Argument[]): Argument[] {
  const words: Argument[] = [command, script, String(keys.length)];
  for (const key of keys) words.push(key);
  for (const arg of args) words.push(arg);
  return words;
}

export function checkKeyPrefix(keyPrefix: unknown): string {
  if (keyPrefix === undefined || keyPrefix === null) return '';
  if (typeof keyPrefix === 'string' && !/[{}]/.test(keyPrefix)) return keyPrefix;
  throw new HeadgateError(
    'INVALID_CONFIG',
    "The client's keyPrefix must be a string with no braces, since the store chooses each key's hash tag. " +
      'Pass a client without it, and write redisStore({ client, prefix }).',
  );
}
