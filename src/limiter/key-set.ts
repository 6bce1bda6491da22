// Remembers which keys a listing has given, in 11 to 22 bytes each whatever their length.

const SEGMENT_BITS = 8;
/** A fingerprint is two words. The first is never 0, which marks a free place. */
const WORDS = 2;
const FIRST_PLACES = 8;
const MAX_LOAD = 0.75;

interface Segment {
  words: Int32Array;
  count: number;
}

/**
 * A set of 71-bit fingerprints: among a million keys, two share one in about one listing of 5 billion. It is in
 * segments, since one table would stall the event loop whenever it grew.
 */
export class KeySet {
  private readonly segments = new Array<Segment | undefined>(2 ** SEGMENT_BITS);
  /** New for each set, so that nobody can choose keys that hide each other. */
  private readonly seeds = Int32Array.from({ length: 3 }, () => Math.random() * 2 ** 32);

  /** Says whether the key is new. */
  add(key: string): boolean {
    const { segments, seeds } = this;
    const number = hashOf(key, seeds[0], 0x9e3779b1) >>> (32 - SEGMENT_BITS);
    segments[number] ??= { words: new Int32Array(FIRST_PLACES * WORDS), count: 0 };
    const segment = segments[number];
    if (!put(segment.words, hashOf(key, seeds[1], 0x85ebca6b) | 1, hashOf(key, seeds[2], 0xc2b2ae35))) return false;
    if (++segment.count * WORDS > segment.words.length * MAX_LOAD) segment.words = doubled(segment.words);
    return true;
  }
}

function hashOf(key: string, seed: number, multiplier: number): number {
  let hash = seed;
  for (let index = 0; index < key.length; index++) {
    // Mixed twice, or a change in one character could often be undone by a change in the next.
    hash = Math.imul(hash ^ key.charCodeAt(index), multiplier);
    hash = Math.imul(hash ^ (hash >>> 15), multiplier);
    hash = (hash ^ (hash >>> 13)) + seed;
  }
  return hash | 0;
}

/** Writes a fingerprint in the first free place from its own, unless it is there already. Says whether it did. */
function put(words: Int32Array, first: number, second: number): boolean {
  const mask = words.length - 1;
  for (let at = (second * WORDS) & mask; ; at = (at + WORDS) & mask) {
    if (words[at] === first && words[at + 1] === second) return false;
    if (words[at] !== 0) continue;
    words[at] = first;
    words[at + 1] = second;
    return true;
  }
}

function doubled(words: Int32Array): Int32Array {
  const larger = new Int32Array(words.length * 2);
  for (let at = 0; at < words.length; at += WORDS) if (words[at] !== 0) put(larger, words[at], words[at + 1]);
  return larger;
}
