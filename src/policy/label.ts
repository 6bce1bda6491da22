import type { Key } from '../index.ts';
import { digestOf } from './keys.ts';
import type { Rule } from './types.ts';

const MAY_BE_SECRET = ['header', 'query', 'cookie'];
const MAX_SHOWN_LENGTH = 4;
/** Enough to tell a few keys apart, and too little to confirm a guess at one. */
const DIGEST_LENGTH = 4;

/** A key's label for a report that may be passed around: what may be a secret is masked, as in `sk_l…3fa9`. */
export function maskedLabel(rule: Rule, key: Key): string {
  const parts: readonly unknown[] = Array.isArray(key) ? key : [key];
  const maySecretBeAt = (index: number): boolean =>
    // A list from the application puts the parts out of step with their sources.
    (parts.length === rule.key.length ? [rule.key[index]] : rule.key).some(({ kind }) => MAY_BE_SECRET.includes(kind));
  return parts
    .map((part, index) => (typeof part === 'string' && maySecretBeAt(index) ? masked(part) : part))
    .join(', ');
}

function masked(text: string): string {
  const characters = [...text];
  const shown = characters.slice(0, Math.min(MAX_SHOWN_LENGTH, Math.floor(characters.length / 4)));
  return `${shown.join('')}…${digestOf(text).slice(0, DIGEST_LENGTH)}`;
}
