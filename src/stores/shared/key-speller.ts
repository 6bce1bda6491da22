// How a user's key is written in a shared store. All of this is part of the stored format.
import { hmac } from '@noble/hashes/hmac';
import { sha256 } from '@noble/hashes/sha2';
import { bytesToHex } from '@noble/hashes/utils';
import { isDigestText } from '../../limits/digest.ts';
import { APART_PREFIX } from '../../limits/key.ts';

const MAX_PLAIN_KEY_LENGTH = 128;
const DIGEST_BYTES = 20;
const LONE_SURROGATE = /\p{Surrogate}/u;

/** Clients would send a lone surrogate as U+FFFD, and so give two texts one name. */
export function isWellFormed(text: string): boolean {
  return !LONE_SURROGATE.test(text);
}

/** The text's UTF-16 units, little-endian, which keep lone surrogates apart. */
function bytesOf(text: string): Uint8Array {
  const bytes = new Uint8Array(2 * text.length);
  for (let index = 0; index < text.length; index++) {
    bytes[2 * index] = text.charCodeAt(index);
    bytes[2 * index + 1] = text.charCodeAt(index) >> 8;
  }
  return bytes;
}

export class KeySpeller {
  readonly #secret: Uint8Array | undefined;

  constructor(secret: string | undefined) {
    this.#secret = secret === undefined ? undefined : bytesOf(secret);
  }

  /** The key as it stands in a record's name: itself, or `#` and a digest. No key's own text starts with `#`. */
  spell(key: string): string {
    if (key[0] === '#') {
      if (isDigestText(key)) return key;
      // The mark stays in sight, so that a listing can tell such a record from a key's own.
      if (key.startsWith(APART_PREFIX)) return APART_PREFIX + this.spell(key.slice(APART_PREFIX.length));
    }
    if (this.#secret === undefined && key.length <= MAX_PLAIN_KEY_LENGTH && isWellFormed(key)) return key;
    const digest = this.#secret ? hmac(sha256, this.#secret, bytesOf(key)) : sha256(bytesOf(key));
    return `#${bytesToHex(digest.subarray(0, DIGEST_BYTES))}`;
  }
}
