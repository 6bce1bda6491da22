import type { Decision } from '../../decision.ts';
import { HeadgateError } from '../../errors.ts';
import { describe } from '../../limits/check.ts';
import { parseDuration } from '../../limits/duration.ts';
import type { Key } from '../../limits/types.ts';
import { UNAVAILABLE } from '../../rules/call.ts';
import { isRequestBound } from '../../runtime.ts';
import { timeOn } from '../../stores/clock.ts';
import { ACQUIRE } from '../call.ts';
import type { Core, UserEntry } from '../core.ts';
import { decide } from '../decide.ts';
import { assumedOutcome, decisionOf } from '../figures.ts';
import { lines } from '../key-state.ts';
import type { AcquireOptions, Permit } from '../types.ts';
import { onAbort } from './abort.ts';
import { Line } from './line.ts';
import { inTurn } from './turns.ts';
import type { Waiter } from './waiters.ts';

const MAX_WAITERS = 1_000_000;

export async function acquire(core: Core, key: Key, options: AcquireOptions | undefined): Promise<Permit> {
  const entry = core.readEntry(ACQUIRE, key, options);
  const { maxWait = Infinity, signal } = options ?? {};
  const maxWaitMs = parseDuration(maxWait, 'maxWait', 'INVALID_ARGUMENT', { maxMs: Infinity });
  if (signal !== undefined && (typeof signal?.addEventListener !== 'function' || typeof signal.aborted !== 'boolean')) {
    throw new HeadgateError(
      'INVALID_ARGUMENT',
      `signal is ${describe(signal)}. Pass an AbortSignal, such as controller.signal.`,
    );
  }
  if (signal?.aborted) throw signal.reason;
  if (entry.call.isShadow) return (await decide([entry])) as Permit;

  const { clock } = core.config.store;
  const deadlineMs = timeOn(clock) + maxWaitMs;
  const isFull = core.waiterCount >= MAX_WAITERS;
  let decision: Decision;
  if (isFull) decision = decisionOf(core.name, entry.call, assumedOutcome(entry.call.plan, UNAVAILABLE, clock), false);
  else if (isRequestBound) decision = await inTurn(entry, deadlineMs, signal, () => wait(entry, deadlineMs, signal));
  else decision = await wait(entry, deadlineMs, signal);
  core.announce(decision, key, entry.call, decision.reason);
  if (decision.allowed) return decision as Permit;
  const problem = isFull ? 'A million calls are already waiting. Take in less work.' : problemOf(decision, maxWaitMs);
  throw new HeadgateError('LIMIT_EXCEEDED', `Limiter '${core.name}' gave no permit. ${problem}`, { decision });
}

function problemOf({ reason, limit, retryAfterMs }: Decision, maxWaitMs: number): string {
  if (reason === 'too-large')
    return `The cost can never fit the limit of ${limit}. Lower the cost, or raise the limit.`;
  const cause = reason === 'unavailable' ? 'the store is unavailable' : `${reason}; try again in ${retryAfterMs} ms`;
  return `The wait would pass maxWait, ${maxWaitMs} ms (${cause}).`;
}

/** Resolves to a permit, or to the refusal that ended the wait. */
function wait(entry: UserEntry, deadlineMs: number, signal: AbortSignal | undefined): Promise<Decision> {
  return new Promise((resolve, reject) => {
    const line = lineFor(entry);
    const waiter: Waiter = {
      entry,
      deadlineMs,
      resolve,
      reject,
      stopWatching: undefined,
      isWaiting: true,
      asksBefore: 0,
      countedPlan: undefined,
      heapIndex: -1,
      previous: undefined,
      next: undefined,
    };
    if (signal) waiter.stopWatching = onAbort(signal, () => line.abort(waiter, signal.reason));
    line.join(waiter);
  });
}

function lineFor({ core, table, key }: UserEntry): Line {
  const { store } = core.config;
  // There a line's timer would end with the request that set it, so each waiter has a line to itself.
  if (isRequestBound) return new Line(store, () => {});
  let line = lines.get(table, key) as Line | undefined;
  if (line === undefined) {
    line = new Line(store, () => lines.delete(table, key));
    lines.set(table, key, line);
  }
  return line;
}
