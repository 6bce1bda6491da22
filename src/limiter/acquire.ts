import type { Decision } from '../decision.ts';
import { HeadgateError } from '../errors.ts';
import { describe } from '../limits/check.ts';
import { parseDuration } from '../limits/duration.ts';
import type { Key } from '../limits/types.ts';
import { isRequestBound } from '../runtime.ts';
import { timeOn } from '../stores/clock.ts';
import { onAbort } from './abort.ts';
import { answerOne, assumedOutcome, UNAVAILABLE } from './answer.ts';
import { ACQUIRE } from './call.ts';
import type { Core, Part } from './core.ts';
import { decide } from './decide.ts';
import { lines } from './key-state.ts';
import { Line } from './line.ts';
import { inTurn } from './turns.ts';
import type { AcquireOptions, Permit } from './types.ts';
import type { Waiter } from './waiters.ts';

const MAX_WAITERS = 1_000_000;

export async function acquire(core: Core, key: Key, options: AcquireOptions | undefined): Promise<Permit> {
  const part = core.readPart(ACQUIRE, key, options);
  const { maxWait = Infinity, signal } = options ?? {};
  const maxWaitMs = parseDuration(maxWait, 'maxWait', 'INVALID_ARGUMENT', { maxMs: Infinity });
  if (signal !== undefined && (typeof signal?.addEventListener !== 'function' || typeof signal.aborted !== 'boolean')) {
    throw new HeadgateError(
      'INVALID_ARGUMENT',
      `signal is ${describe(signal)}. Pass an AbortSignal, such as controller.signal.`,
    );
  }
  if (signal?.aborted) throw signal.reason;
  if (part.call.isShadow) return (await decide([part])) as Permit;

  const deadlineMs = timeOn(core.config.store.clock) + maxWaitMs;
  const isFull = core.waiterCount >= MAX_WAITERS;
  let decision: Decision;
  if (isFull) decision = answerOne(core.name, part.call, assumedOutcome(part.call.plan, UNAVAILABLE), false);
  else if (isRequestBound) decision = await inTurn(part, deadlineMs, signal, () => wait(part, deadlineMs, signal));
  else decision = await wait(part, deadlineMs, signal);
  core.announce(decision, key, part.call);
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
function wait(part: Part, deadlineMs: number, signal: AbortSignal | undefined): Promise<Decision> {
  return new Promise((resolve, reject) => {
    const line = lineFor(part);
    const waiter: Waiter = {
      part,
      deadlineMs,
      resolve,
      reject,
      stopWatching: undefined,
      isWaiting: true,
      countedPlan: undefined,
      heapIndex: -1,
      previous: undefined,
      next: undefined,
    };
    if (signal) waiter.stopWatching = onAbort(signal, () => line.abort(waiter, signal.reason));
    line.join(waiter);
  });
}

function lineFor({ core, table, key }: Part): Line {
  const { clock } = core.config.store;
  // There a line's timer would end with the request that set it, so each waiter has a line to itself.
  if (isRequestBound) return new Line(clock, () => {});
  let line = lines.get(table, key) as Line | undefined;
  if (line === undefined) {
    line = new Line(clock, () => lines.delete(table, key));
    lines.set(table, key, line);
  }
  return line;
}
