// How records are named in Redis. All of this is part of the stored format.
import { hmac } from '@noble/hashes/hmac';
import { sha256 } from '@noble/hashes/sha2';
import { bytesToHex } from '@noble/hashes/utils';

const SLOT_COUNT = 16_384;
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

/** Cluster's slot for a hash tag: CRC-16/XMODEM. */
function slotOf(tag: string): number {
  let crc = 0;
  for (let index = 0; index < tag.length; index++) {
    crc ^= tag.charCodeAt(index) << 8;
    for (let bit = 0; bit < 8; bit++) crc = crc & 0x8000 ? (crc << 1) ^ 0x1021 : crc << 1;
  }
  return crc & (SLOT_COUNT - 1);
}

/** For each of `count` equal ranges of slots, the first base-36 number whose slot is in the middle half of it. */
function tagsFor(count: number): string[] {
  const tags = new Array<string>(count);
  for (let number = 0, found = 0; found < count; number++) {
    const tag = number.toString(36);
    const position = (slotOf(tag) * count) / SLOT_COUNT;
    const range = Math.floor(position);
    if (tags[range] !== undefined || Math.abs(position - range - 0.5) > 0.25) continue;
    tags[range] = tag;
    found++;
  }
  return tags;
}

export class KeyNames {
  /** `prefix:{tag}:` for each shard. */
  readonly shardPrefixes: readonly string[];
  readonly #secret: Uint8Array | undefined;

  constructor(prefix: string, shards: number, secret: string | undefined) {
    this.shardPrefixes = tagsFor(shards).map((tag) => `${prefix}:{${tag}}:`);
    this.#secret = secret === undefined ? undefined : bytesOf(secret);
  }

  /** The key as it stands in a record's name: itself, or `#` and a digest. No key's own text starts with `#`. */
  spell(key: string): string {
    if (this.#secret === undefined && key.length <= MAX_PLAIN_KEY_LENGTH && isWellFormed(key)) return key;
    const digest = this.#secret ? hmac(sha256, this.#secret, bytesOf(key)) : sha256(bytesOf(key));
    return `#${bytesToHex(digest.subarray(0, DIGEST_BYTES))}`;
  }

  /** From the key alone, so that one key's records under several limiters are decided atomically on Cluster too. */
  shardOf(spelled: string): number {
    // FNV-1a, and a last mix so that every character reaches the low bits.
    let hash = 0x811c9dc5;
    for (let index = 0; index < spelled.length; index++) hash = Math.imul(hash ^ spelled.charCodeAt(index), 0x01000193);
    hash = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d);
    return (hash >>> 12) % this.shardPrefixes.length;
  }
}
