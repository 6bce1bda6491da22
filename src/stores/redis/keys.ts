// How records are named in Redis. All of this is part of the stored format.
import { codeAt } from '../../limits/text.ts';
import { KeySpeller } from '../shared/key-speller.ts';

const SLOT_COUNT = 16_384;

/** Cluster's slot for a hash tag: CRC-16/XMODEM. */
export function slotOf(tag: string): number {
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

/**
 * Whether a record's name has a `}` after its tag. Redis Enterprise's standard hashing reads a tag as far as the last
 * one, which puts such a record in another slot than the rest of its shard.
 */
export function hasStrayBrace(recordName: string): boolean {
  return recordName.indexOf('}') !== recordName.lastIndexOf('}');
}

export class KeyNames {
  /** `prefix:{tag}:` for each shard. */
  readonly shardPrefixes: readonly string[];
  readonly speller: KeySpeller;

  constructor(prefix: string, shards: number, secret: string | undefined) {
    this.shardPrefixes = tagsFor(shards).map((tag) => `${prefix}:{${tag}}:`);
    this.speller = new KeySpeller(secret);
  }

  /** From the key alone, so that one key's records under several limiters are decided atomically on Cluster too. */
  shardOf(spelled: string): number {
    // FNV-1a, and a last mix so that every character reaches the low bits.
    let hash = 0x811c9dc5;
    for (let index = 0; index < spelled.length; index++) hash = Math.imul(hash ^ codeAt(spelled, index), 0x01000193);
    hash = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d);
    return (hash >>> 12) % this.shardPrefixes.length;
  }
}
