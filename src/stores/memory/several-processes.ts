// A memory store in each of several processes lets each of them have the whole limit.

import { warnOnce } from '../../warn.ts';

interface Process {
  readonly env?: Record<string, string | undefined>;
  readonly send?: unknown;
  getBuiltinModule?(name: string): { isWorker?: boolean } | undefined;
  listenerCount?(event: string): number;
}

function isClusterWorker(process: Process): boolean {
  // Every worker has a channel to its primary, so no other process pays for the rest.
  if (typeof process.send !== 'function') return false;
  try {
    if (process.getBuiltinModule) return process.getBuiltinModule('cluster')?.isWorker === true;
    // Older Node: a forked process has one such listener, and a cluster adds its own.
    return (process.listenerCount?.('internalMessage') ?? 0) > 1;
  } catch {
    // The Edge runtime of Next.js has all of these, and they only throw.
    return false;
  }
}

function isOneOfSeveral(): boolean {
  // Read off globalThis, since the bare name fails a Next.js build.
  const { process } = globalThis as { process?: Process };
  // Deno asks the user before it shows the environment.
  const env = 'Deno' in globalThis ? undefined : process?.env;
  // pm2 numbers an app's instances from 0, and says how many there are.
  if (env?.pm_id !== undefined && (Number(env.NODE_APP_INSTANCE) > 0 || Number(env.instances) > 1)) return true;
  return process !== undefined && isClusterWorker(process) && env?.instances !== '1';
}

let isChecked = false;

export function warnIfOneOfSeveral(): void {
  if (isChecked) return;
  isChecked = true;
  if (!isOneOfSeveral()) return;
  warnOnce(
    'several processes',
    'This process is one of several (node:cluster or pm2), and a memory store counts in each apart, so each allows the ' +
      "whole limit. To share it, write store: redisStore({ client }) from 'headgate/redis', or on one " +
      "machine sqliteStore({ database }) from 'headgate/sqlite'. If it is meant, write " +
      'store: memoryStore({ perProcess: true }).',
  );
}
