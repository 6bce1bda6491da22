// What the script finds wrong with one record. None of it is an outage: the other keys are decided as usual.

import type { HeadgateError } from '../../errors.ts';
import { describe } from '../../limits/check.ts';
import { warnOnce } from '../../warn.ts';
import { recordError } from '../record-error.ts';
import { withoutKeys } from './client-errors.ts';
import { NEWER_FORMAT, SCRIPT_ERROR, UNKNOWN_ALGORITHM } from './protocol.ts';

const UPGRADE = 'is left alone. Upgrade this process.';

export function faultError(fault: string): HeadgateError {
  if (fault === NEWER_FORMAT) {
    const message = `A record in Redis was written by a later release of headgate, and ${UPGRADE}`;
    return recordError(message, 'The record has a newer format version.');
  }
  if (fault === UNKNOWN_ALGORITHM) {
    const message = `A key's stored limits name an algorithm from a later release of headgate, so its record ${UPGRADE}`;
    return recordError(message, 'The stored limits have an unknown algorithm.');
  }
  const cause = withoutKeys(fault.slice(SCRIPT_ERROR.length)).replace(/\.$/, '');
  return recordError(`The script failed on one record in Redis, which is left as it was: ${cause}.`, cause);
}

export function unknownZoneError(timeZone: string): HeadgateError {
  const message = `A key's stored limits have the time zone ${describe(timeZone)}, which this runtime does not know.`;
  return recordError(`${message} Upgrade the runtime, or store another zone.`, 'The time zone is unknown.');
}

export function reportReplaced(): void {
  warnOnce(
    'damaged record',
    'A record in Redis was damaged or was not one of ours, and has been replaced: its usage, block and stored limits ' +
      'are lost. See that nothing else writes under the prefix. Later cases will not be shown.',
  );
}
