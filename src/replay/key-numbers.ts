// Numbers keys from 0, so that what is known of each fits in flat arrays.

import { ownCopy } from '../limits/text.ts';

/** The most keys that one run tells apart, in all its rules together. */
export const MAX_KEYS = 2_000_000;
/** As in the memory store, a key counts once more for each this many characters. */
const CHARACTERS_PER_KEY = 128;

/** Room for keys, which several tables may share. */
export class KeyRoom {
  #left: number;

  constructor(keys: number) {
    this.#left = keys;
  }

  take(key: string): boolean {
    const weight = 1 + Math.floor(key.length / CHARACTERS_PER_KEY);
    if (weight > this.#left) return false;
    this.#left -= weight;
    return true;
  }
}

export class KeyNumbers {
  /** Whether a key has been turned away. */
  isFull = false;
  readonly #numbers = new Map<string, number>();

  get size(): number {
    return this.#numbers.size;
  }

  /** Nothing, for a new key that there is no room for. */
  numberOf(key: string, room: KeyRoom): number | undefined {
    const known = this.#numbers.get(key);
    if (known !== undefined) return known;
    if (!room.take(key)) {
      this.isFull = true;
      return undefined;
    }
    const number = this.#numbers.size;
    this.#numbers.set(ownCopy(key), number);
    return number;
  }

  entries(): Iterable<[key: string, number: number]> {
    return this.#numbers;
  }
}

/** The same numbers with room for at least `length`; the new ones are 0. */
export function lengthened(numbers: Float64Array, length: number): Float64Array {
  const longer = new Float64Array(Math.max(length, Math.ceil(numbers.length * 1.5)));
  longer.set(numbers);
  return longer;
}
