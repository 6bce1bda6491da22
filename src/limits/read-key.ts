// The way back to a key from its text in a store.

import { addressKey } from './address.ts';
import { digestKeyOf } from './digest.ts';
import { keyText } from './key.ts';
import type { AddressKey, Key } from './types.ts';

const LIST_PART = /"(?:[^"\\]|\\.)*"|@[^,\]]*/g;
const SUBNET = /^(.*:.*)\/(\d{1,3})$/;

/** The key that `keyText` gives this text for. Nothing, if there is none: a store may hold names that are not ours. */
export function keyOfText(text: string): Key | undefined {
  try {
    const key = text[0] === '[' ? text.match(LIST_PART)?.map(partOfText) : (digestKeyOf(text) ?? partOfText(text));
    return keyText(key) === text ? key : undefined;
  } catch {
    return undefined;
  }
}

function partOfText(text: string): string | AddressKey {
  if (text[0] === '"') return JSON.parse(text);
  return text[0] === '@' ? addressKeyOf(text.slice(1)) : text;
}

/** Takes an address, or a subnet as an address key spells it. */
export function addressKeyOf(address: string): AddressKey {
  const [, ip, bits] = SUBNET.exec(address) ?? [];
  return ip === undefined ? addressKey(address) : addressKey(ip, { ipv6Subnet: Number(bits) });
}

/** The key as people read it. Different keys may share a label. */
export function labelOf(key: Key): string {
  return Array.isArray(key) ? key.join(', ') : String(key);
}
