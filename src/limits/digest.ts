// Keys that a store knows only by their digest.

import type { Key } from './types.ts';

/** A digest as it stands in a store. */
const SPELLED = /^#[0-9a-f]{40}$/;

// A symbol, so that no object parsed from a request can pass; a shared one, for the ES module and CommonJS builds.
export const DIGEST_TEXT: unique symbol = Symbol.for('headgate.digest');

class DigestKey {
  readonly digest: string;
  readonly [DIGEST_TEXT]: string;

  constructor(text: string) {
    this.digest = text.slice(1);
    this[DIGEST_TEXT] = text;
  }

  /** Else a key built in a template would be the same for every client. */
  toString(): string {
    return this[DIGEST_TEXT];
  }
}

export function isDigestText(text: string): boolean {
  return SPELLED.test(text);
}

/** It is opaque, and no member of `Key`: one more would break the programs that tell that type's members apart. */
export function digestKeyOf(text: string): Key | undefined {
  return isDigestText(text) ? (Object.freeze(new DigestKey(text)) as unknown as Key) : undefined;
}

export function isDigestKey(value: unknown): value is DigestKey {
  return typeof value === 'object' && value !== null && DIGEST_TEXT in value;
}
