// A key as it is typed, and as it is shown.
import type { Key } from '../index.ts';
import { isAddressKey, parseAddress } from '../limits/address.ts';
import { isDigestKey, isDigestText } from '../limits/digest.ts';
import { jsonOfKey, type KeyReading, keyOfJson } from '../limits/key-json.ts';
import { labelOf } from '../limits/read-key.ts';
import { Failure } from './command.ts';
import type { Terminal } from './terminal.ts';
import { printable } from './text.ts';

export const KEY_HELP = `
Keys:
  user-7                                 text
  192.0.2.1 --address                    a client's address, which no text equals
  '["ann",{"address":"192.0.2.1"}]'      a compound key
  '{"digest":"9f86…"}'                   a key of which the store holds only a digest`;

const STARTS_AS_JSON = /^["[{]/;

export function readKey(text: string, isAddress: boolean, reading: KeyReading, terminal: Terminal): Key {
  if (isAddress) return keyOfJson({ address: text }, reading);
  if (STARTS_AS_JSON.test(text)) return keyOfJson(parseJson(text), reading);
  if (parseAddress(text.replace(/\/\d+$/, ''))) {
    terminal.warn('The key is taken as text. If the limit counts by client address, add --address.');
  } else if (isDigestText(text)) {
    terminal.warn(`The key is taken as text. For a digest, write '{"digest":"${text.slice(1)}"}'.`);
  }
  return keyOfJson(text, reading);
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new Failure(
      `A key that starts with ${text[0]} is read as JSON, but this one is not JSON. ` +
        `Write a list as '["ann",{"address":"192.0.2.1"}]', and such text in double quotes, as '"[text"'.`,
    );
  }
}

/** As it would be typed, so that it can be copied into another command. An address lacks its `--address`. */
export function keyArgument(key: Key): string {
  const isPlain = typeof key === 'string' && !STARTS_AS_JSON.test(key) && printable(key).trim() === key;
  return isPlain || isAddressKey(key) ? labelOf(key) : printable(JSON.stringify(jsonOfKey(key)));
}

export function kindOfKey(key: Key): string {
  if (Array.isArray(key)) return 'list';
  if (isAddressKey(key)) return 'address';
  return isDigestKey(key) ? 'digest' : 'text';
}

/** For a sentence: `user-7`, or `address 192.0.2.1`. */
export function keyPhrase(key: Key): string {
  return `${isAddressKey(key) ? 'address ' : ''}${keyArgument(key)}`;
}
