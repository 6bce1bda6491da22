// Readers of options' values, for commander. A bad value is bad usage.
import { InvalidArgumentError } from 'commander';
import { parseTrustProxy, type Trust } from '../http/core/proxies.ts';
import { parseDuration } from '../limits/duration.ts';

const DIGITS = /^\d{1,15}$/;

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (DIGITS.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}

/** `250ms` or `2s`. A bare number is milliseconds, as in the library. */
export function durationMs(text: string): number {
  try {
    return parseDuration(DIGITS.test(text) ? Number(text) : text, 'It', 'INVALID_ARGUMENT', { minMs: 1 });
  } catch (error) {
    throw new InvalidArgumentError((error as Error).message);
  }
}

export function repeated(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
}

/** A number of proxies, `false`, or ranges with commas between. */
export function trustProxy(text: string): Trust {
  try {
    return parseTrustProxy(DIGITS.test(text) ? Number(text) : text !== 'false' && text);
  } catch {
    throw new InvalidArgumentError('Write the number of proxies, up to 100, or their ranges, such as 10.0.0.0/8,::1.');
  }
}
