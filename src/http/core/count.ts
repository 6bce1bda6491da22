import type { Permit } from '../../index.ts';
import { checkChoice } from '../../limits/check.ts';
import type { SharedOptions } from './types.ts';

/** Ends a permit, given its response's status, or `undefined` if the response was cut short. Never rejects. */
type Finish<Args extends unknown[]> = (permit: Permit, status: number | undefined, args: Args) => Promise<void>;

const FIRST_FAILURE_STATUS = 400;

export function isCounted(count: 'all' | 'failures' | 'successes', status: number): boolean {
  return count === 'all' || status >= FIRST_FAILURE_STATUS === (count === 'failures');
}

export function createFinish<Args extends unknown[]>(count: SharedOptions<Args>['count'] = 'all'): Finish<Args> {
  if (typeof count !== 'function') checkChoice(count, 'count', ['all', 'failures', 'successes'], 'INVALID_CONFIG');
  if (count === 'all') return (permit) => permit.release();
  const counts = typeof count === 'function' ? count : (status: number) => isCounted(count, status);

  return async (permit, status, args) => {
    // The place is not kept waiting for the user's function.
    const released = permit.release();
    try {
      // An aborted request always counts, or a guesser could hang up as soon as it knew the answer.
      if (status !== undefined && !(await counts(status, ...args))) await permit.refund();
    } catch (error) {
      // The response has gone, so the framework's error handler can do nothing with it.
      console.warn('headgate: the count function threw, so the request stays counted.', error);
    }
    await released;
  };
}
