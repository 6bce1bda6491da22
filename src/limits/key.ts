import { HeadgateError } from '../errors.ts';
import { isAddressKey, KEY_TEXT } from './address.ts';
import { isWithin, kindOnly } from './check.ts';
import { DIGEST_TEXT, isDigestKey } from './digest.ts';
import { codeAt } from './text.ts';

const MAX_KEY_LENGTH = 16_384;
/** Checked before a bigint is printed, which for a huge one takes seconds. */
const BIGINT_KEYS_BELOW = 10n ** BigInt(MAX_KEY_LENGTH);

// First characters that mark a form other than plain text. '#' is kept free for digests, and for `APART_PREFIX`.
const QUOTE = 0x22;
const HASH = 0x23;
const AT = 0x40;
const BRACKET = 0x5b;

/** Before a key's text, names the record on which its shadow entries are set apart. Part of the stored format. */
export const APART_PREFIX = '#shadow:';

/**
 * The text that stands for a key in a store; different keys never share one. This is part of the stored format:
 *
 *     user1, 42       a string or a number
 *     "@home"         a string that starts with " # @ or [, as JSON
 *     @192.0.2.1      an address
 *     ["a",@::/56]    a list
 *     #9f86d081…      a key known only by its digest
 */
export function keyText(key: unknown): string {
  if (typeof key === 'string' && key.length > 0 && key.length <= MAX_KEY_LENGTH) {
    const first = codeAt(key, 0);
    if (first > BRACKET || (first !== QUOTE && first !== HASH && first !== AT && first !== BRACKET)) return key;
  }
  return encode(key);
}

function encode(key: unknown): string {
  if (isAddressKey(key)) return key[KEY_TEXT];
  if (Array.isArray(key) && key.length > 0) return encodeList(key);
  if (isDigestKey(key)) return key[DIGEST_TEXT];
  const text = textOf(key, 'A key');
  if (text.length > MAX_KEY_LENGTH) throw tooLong();
  return typeof key === 'string' ? JSON.stringify(text) : text;
}

function encodeList(parts: readonly unknown[]): string {
  let encoded = '';
  let length = 0;
  for (const part of parts) {
    const isAddress = isAddressKey(part);
    const text = isAddress ? part.address : textOf(part, 'Each part of a key');
    length += text.length;
    if (length > MAX_KEY_LENGTH) throw tooLong();
    encoded += (encoded === '' ? '[' : ',') + (isAddress ? part[KEY_TEXT] : JSON.stringify(text));
  }
  return `${encoded}]`;
}

function textOf(part: unknown, subject: string): string {
  if (typeof part === 'bigint' && !isWithin(part, BIGINT_KEYS_BELOW)) throw tooLong();
  if ((typeof part === 'string' && part !== '') || typeof part === 'bigint' || Number.isFinite(part)) return `${part}`;
  if (isDigestKey(part)) {
    throw new HeadgateError(
      'INVALID_ARGUMENT',
      'A digest stands for a whole key, so it cannot be in a list. Pass it alone.',
    );
  }
  throw new HeadgateError(
    'INVALID_ARGUMENT',
    `${subject} must be a non-empty string, a finite number, a bigint or an addressKey(), but is ${kindOnly(part)}. ` +
      "Pass an id, a flat list of ids, or a fixed string such as 'global' for one shared count.",
  );
}

function tooLong(): HeadgateError {
  return new HeadgateError('INVALID_ARGUMENT', 'A key must be at most 16,384 characters. Pass a hash of a longer one.');
}
