import { HeadgateError } from '../errors.ts';

// A registered symbol, so that both builds of the package know each other's errors.
const ON_ONE_RECORD = Symbol.for('headgate.onOneRecord');

/** A store error that concerns one record. The store itself is well, so it is no outage. */
export function recordError(message: string, cause: string): HeadgateError {
  const error = new HeadgateError('STORE_ERROR', message, { cause: new Error(cause) });
  return Object.defineProperty(error, ON_ONE_RECORD, { value: true });
}

export function isRecordError(error: unknown): boolean {
  return error instanceof HeadgateError && ON_ONE_RECORD in error;
}
