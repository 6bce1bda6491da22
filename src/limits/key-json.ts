// Keys as JSON, for the command and the service: text, a number, `{"address":…}`, `{"digest":…}`, or a list.

import { HeadgateError } from '../errors.ts';
import { addressKey, isAddressKey } from './address.ts';
import { isRecord, kindOnly } from './check.ts';
import { digestKeyOf, isDigestKey } from './digest.ts';
import { keyText } from './key.ts';
import { addressKeyOf } from './read-key.ts';
import type { Key, KeyPart } from './types.ts';

export interface KeyReading {
  /** For an IPv6 address that is not written as a subnet. */
  readonly ipv6Subnet?: number | undefined;
  /** What becomes of each text in the key. */
  readonly spell?: ((text: string) => string) | undefined;
}

const invalid = (message: string): HeadgateError => new HeadgateError('INVALID_ARGUMENT', message);

export function keyOfJson(json: unknown, reading: KeyReading = {}): Key {
  const key = Array.isArray(json) ? json.map((part) => partOfJson(part, reading)) : partOfJson(json, reading);
  // Throws for an empty or overlong key, and for a digest in a list.
  keyText(key);
  return key;
}

function partOfJson(json: unknown, { ipv6Subnet, spell }: KeyReading): KeyPart {
  if (typeof json === 'string' && json !== '') return spell?.(json) ?? json;
  if (typeof json === 'number') {
    // Beyond this, JSON has already rounded it to some other key.
    if (Math.abs(json) <= Number.MAX_SAFE_INTEGER) return json;
    throw invalid('A number in a key is too large to be exact. Write it as text, in quotes.');
  }
  const [[form, text] = [], ...others] = isRecord(json) ? Object.entries(json) : [];
  if (others.length === 0 && typeof text === 'string') {
    if (form === 'address') return addressOf(text, ipv6Subnet);
    if (form === 'digest') return digestOf(text);
  }
  const forms = 'text, a number, {"address":"192.0.2.1"}, {"digest":"…"} or a flat list';
  throw invalid(`A key must be ${forms}, but is or holds ${kindOnly(json)}.`);
}

function addressOf(text: string, ipv6Subnet: number | undefined): KeyPart {
  try {
    return text.includes('/') ? addressKeyOf(text) : addressKey(text, { ipv6Subnet });
  } catch {
    throw invalid('An address in a key must be one IP address, or an IPv6 subnet such as 2001:db8::/56.');
  }
}

function digestOf(text: string): KeyPart {
  const key = digestKeyOf(text.startsWith('#') ? text : `#${text}`);
  if (key === undefined) throw invalid('A digest must be 40 hex digits in lower case, as headgate list gives it.');
  return key as KeyPart;
}

export function jsonOfKey(key: Key): unknown {
  if (Array.isArray(key)) return key.map(jsonOfKey);
  if (isAddressKey(key)) return { address: key.address };
  return isDigestKey(key) ? { digest: key.digest } : key;
}
