// Holds commands back while a client that would refuse them makes its first connection.

import { afterMs, detached } from '../../../runtime.ts';
import type { Adapter, Send } from './adapter.ts';

// Clients' events differ by form and version, and some have none for this; their flags can always be read.
const POLL_MS = 2;

/** Whoever a command is run for. */
export interface Caller {
  /** True once it has stopped waiting for the reply. */
  readonly isOver: boolean;
}

export type Run = (...call: [...Parameters<Send>, caller: Caller]) => Promise<unknown>;

interface Held {
  readonly key: string;
  readonly caller: Caller;
  release(): void;
  drop(error: Error): void;
}

export function afterFirstConnection({ send, isWarmingUp, isClosed }: Adapter): Run {
  if (isWarmingUp === undefined) return (command, script, keys, args) => send(command, script, keys, args);
  const mustWait = (key: string): boolean => isWarmingUp(key) && !isClosed();
  const held = new Set<Held>();
  let isPolling = false;

  function releaseDue(): void {
    for (const command of held) {
      if (command.caller.isOver) command.drop(new Error('The client is not connected'));
      else if (mustWait(command.key)) continue;
      else command.release();
      held.delete(command);
    }
  }

  function poll(): void {
    releaseDue();
    isPolling = held.size > 0;
    if (isPolling) afterMs(POLL_MS, poll);
  }

  return (command, script, keys, args, caller) => {
    // Earlier commands go first.
    if (held.size > 0) releaseDue();
    if (!mustWait(keys[0])) return send(command, script, keys, args);
    if (!isPolling) detached(poll);
    isPolling = true;
    // Async, so that a client that throws fails this command alone.
    const sendNow = async (): Promise<unknown> => send(command, script, keys, args);
    return new Promise((resolve, drop) => held.add({ key: keys[0], caller, release: () => resolve(sendNow()), drop }));
  };
}
