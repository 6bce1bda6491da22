import { codeAt } from '../../limits/text.ts';
import type { Ref } from './pages.ts';

/** Enough that at a million keys, one segment's `Map` grows or shrinks in about a millisecond. */
export const SEGMENT_COUNT = 64;

/** For fewer keys than this, the segments would take more memory than the keys. */
const SPLIT_ABOVE_KEYS = 256;

let indexCount = 0;

/** Unknown to callers, so that they cannot aim keys at one segment. */
let seed = 0;

function segmentOf(key: string): number {
  let hash = seed;
  for (let index = 0; index < key.length; index++) hash = Math.imul(hash ^ codeAt(key, index), 0x9e3779b1);
  return (hash >>> 16) % SEGMENT_COUNT;
}

/** Finds each key's record. It is one `Map` while small; a big `Map` stalls the event loop whenever it is resized. */
export class KeyIndex {
  segments: Map<string, Ref>[] = [new Map()];
  private readonly homeSample = indexCount++ % SEGMENT_COUNT;

  segmentFor(key: string): Map<string, Ref> {
    const { segments } = this;
    return segments[segments.length === 1 ? 0 : segmentOf(key)];
  }

  get isEmpty(): boolean {
    return this.segments.every((segment) => segment.size === 0);
  }

  /** Its part of a big store's sample of this number. While it is one `Map`, all of it is in one sample. */
  segmentInSample(number: number): Map<string, Ref> | undefined {
    if (this.segments.length > 1) return this.segments[number];
    return number === this.homeSample ? this.segments[0] : undefined;
  }

  splitIfLarge(): void {
    if (this.segments.length > 1 || this.segments[0].size <= SPLIT_ABOVE_KEYS) return;
    seed ||= (Math.random() * 2 ** 30) | 1;
    const [whole] = this.segments;
    this.segments = Array.from({ length: SEGMENT_COUNT }, () => new Map());
    for (const [key, ref] of whole) this.segmentFor(key).set(key, ref);
    // A sweep may be part of the way through it.
    whole.clear();
  }
}
