// Arrival order on workerd, where one request cannot wake another: each waiter looks for its own turn.

import type { Decision } from '../../decision.ts';
import { monotonicMs, sleep } from '../../runtime.ts';
import { timeOn } from '../../stores/clock.ts';
import type { UserEntry } from '../core.ts';
import { PerKey } from '../key-state.ts';

const LOOK_EVERY_MS = 10;
/** A waiter that has not looked for this long went with its request. */
const ABANDONED_AFTER_MS = 1000;

const queues = new PerKey<Set<{ seenMs: number }>>();

/** Runs `wait` once those who came earlier are done. At its deadline a waiter stops queueing and has one try. */
export async function inTurn(
  { core, table, key }: UserEntry,
  deadlineMs: number,
  signal: AbortSignal | undefined,
  wait: () => Promise<Decision>,
): Promise<Decision> {
  const queue = queues.get(table, key) ?? new Set();
  queues.set(table, key, queue);
  const ticket = { seenMs: monotonicMs() };
  queue.add(ticket);
  const heartbeat = setInterval(() => {
    ticket.seenMs = monotonicMs();
  }, ABANDONED_AFTER_MS / 4);
  try {
    while (queue.has(ticket) && timeOn(core.config.store.clock) < deadlineMs) {
      const [first] = queue;
      if (first === ticket) break;
      if (monotonicMs() - first.seenMs > ABANDONED_AFTER_MS) queue.delete(first);
      else await sleep(LOOK_EVERY_MS);
      if (signal?.aborted) throw signal.reason;
    }
    return await wait();
  } finally {
    clearInterval(heartbeat);
    if (queue.delete(ticket) && queue.size === 0) queues.delete(table, key);
  }
}
