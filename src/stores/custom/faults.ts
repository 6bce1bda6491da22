// What can be wrong with one row. None of it is an outage: the other keys are decided as usual.

import { type HeadgateError, reasonIn } from '../../errors.ts';
import { warnOnce } from '../../warn.ts';
import { recordError } from '../record-error.ts';
import { NEWER } from './bytes.ts';

/** A row is read and written whole, so this bounds what a call costs. It holds a log of 85,000 entries, whatever is refunded. */
export const MAX_ROW_SIZE: number = 2 * 2 ** 20;

export const TOO_BIG: unique symbol = Symbol('too big');

/** `fault` is what reading, changing or writing the row threw. */
export function faultError(fault: unknown): HeadgateError {
  if (fault === NEWER) {
    const message = "A key's row was written by a later release of headgate, and is left alone. Upgrade this process.";
    return recordError(message, 'The row has a newer format.');
  }
  if (fault === TOO_BIG) {
    const advice = 'Use a sliding window in place of so long a log, or shorter labels.';
    return recordError(`A key's row would grow past 2 MiB, so it is left as it was. ${advice}`, 'The row is too big.');
  }
  const cause = reasonIn(fault);
  return recordError(`The rules failed on one key's row, which is left as it was: ${cause}.`, cause);
}

export function reportReplaced(): void {
  warnOnce(
    'damaged row',
    "A key's row was damaged or was not one of ours, and has been replaced: its usage, block and stored limits are " +
      'lost. See that nothing else writes to the table. Later cases will not be shown.',
  );
}
