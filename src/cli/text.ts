// Values as a terminal shows them.
import { describe } from '../limits/check.ts';
import { UNPRINTABLE } from '../limits/printable.ts';

const SHORT_ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
  ['s', 1],
] as const;

const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Text from outside, on one line and safe to print. The escapes are those of JSON. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (found) => SHORT_ESCAPES[found] ?? found.split('').map(escapeUnit).join(''));
}

export function count(value: number): string {
  return value.toLocaleString('en-US');
}

export function plural(value: number, noun: string, nouns = `${noun}s`): string {
  return `${count(value)} ${value === 1 ? noun : nouns}`;
}

/** In at most two units, rounded up: `250ms`, `1h 5m`, `forever`. */
export function duration(ms: number): string {
  if (ms === Infinity) return 'forever';
  if (ms < 1000) return `${Math.ceil(ms)}ms`;
  const largestIn = (seconds: number): number => UNITS.findIndex(([, size]) => seconds >= size);
  const [, step] = UNITS[Math.min(largestIn(ms / 1000) + 1, UNITS.length - 1)];
  let seconds = Math.ceil(ms / 1000 / step) * step;
  const terms: string[] = [];
  for (const [unit, size] of UNITS) {
    if (seconds >= size) terms.push(`${count(Math.floor(seconds / size))}${unit}`);
    seconds %= size;
  }
  return terms.join(' ');
}

/** The names to choose from, after one that is not there. */
export function among(names: readonly string[]): string {
  const MAX_SHOWN = 20;
  if (names.length === 0) return 'It has none.';
  return `It has ${names.slice(0, MAX_SHOWN).map(describe).join(', ')}${names.length > MAX_SHOWN ? ' and more' : ''}.`;
}
