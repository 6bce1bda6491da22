// Chooses what a full memory store drops: light keys, then exhausted ones, then blocked ones.

import { BLOCKED_UNTIL, type Heap, PRESSURE, type Ref } from './pages.ts';

/** The records of a small store, or a fair share of a big one's. Those of the inserting table come last. */
export type Sample = readonly Map<string, Ref>[];

/** The store, as eviction needs it. */
export interface Evictable {
  readonly heap: Heap;
  /** How many samples in a row hold every record once. */
  readonly sampleCount: number;
  nextSample(): Sample;
  remove(segment: Map<string, Ref>, key: string, ref: Ref): void;
}

// Ranks, lowest first. Between the first two lie the shares in use.
const EXPIRED = -1;
const EXHAUSTED = 1;
const BLOCKED = 2;

// Several keys go at once, so that a scan is paid for by many insertions; more, if they are all equally light.
const KEYS_PER_DROP = 256;
const KEYS_PER_TIED_DROP = 16;
/** Bounds the work for each insertion. A rank with fewer keys than this share goes whole, and the next one follows. */
const MAX_SCANNED_PER_DROP = 2048;
/** Bounds how long one insertion takes. Keys fall into samples at random, so this many speak for a bigger store. */
const MAX_SCANNED = 25_000;

/** Drops at least one record. None goes while there is one of a lighter kind among all that it may scan. */
export function evict(store: Evictable, nowMs: number): void {
  const scans: { sample: Sample; ranks: Float64Array }[] = [];
  let scanned = 0;
  let dropped = 0;
  const isEnough = (): boolean => dropped >= Math.max(1, Math.floor(scanned / MAX_SCANNED_PER_DROP));
  while (scans.length < store.sampleCount && scanned < MAX_SCANNED) {
    const sample = store.nextSample();
    const ranks = ranksIn(sample, store.heap, nowMs);
    scans.push({ sample, ranks });
    scanned += ranks.length;
    dropped += dropLowest(store, sample, ranks, EXHAUSTED);
    if (isEnough()) return;
  }
  // Learning that no light key is left took all those scans, so each sample gives its share to pay for them.
  for (const belowRank of [BLOCKED, Infinity]) {
    for (const { sample, ranks } of scans) {
      const isAsScanned = sizeOf(sample) === ranks.length;
      dropped += dropLowest(store, sample, isAsScanned ? ranks : ranksIn(sample, store.heap, nowMs), belowRank);
    }
    if (isEnough()) return;
  }
}

const sizeOf = (sample: Sample): number => sample.reduce((count, segment) => count + segment.size, 0);

function ranksIn(sample: Sample, heap: Heap, nowMs: number): Float64Array {
  const ranks = new Float64Array(sizeOf(sample));
  let position = 0;
  for (const segment of sample) for (const ref of segment.values()) ranks[position++] = rankOf(heap, ref, nowMs);
  return ranks;
}

function rankOf(heap: Heap, ref: Ref, nowMs: number): number {
  const page = heap.pageOf(ref);
  const base = page.baseOf(ref);
  if (page.expiryMs(base) <= nowMs) return EXPIRED;
  return page.cells[base + BLOCKED_UNTIL] > nowMs ? BLOCKED : Math.min(EXHAUSTED, page.cells[base + PRESSURE]);
}

/** Drops the sample's least valuable records, if they rank below `belowRank`. Returns how many. */
function dropLowest(store: Evictable, sample: Sample, ranks: Float64Array, belowRank: number): number {
  const sorted = sortedBelow(ranks, belowRank);
  if (sorted.length === 0) return 0;
  const lowestCount = sorted.lastIndexOf(sorted[0]) + 1;
  const spareCount = sorted[0] < EXHAUSTED ? Math.min(lowestCount, Math.ceil(ranks.length / KEYS_PER_TIED_DROP)) : 0;
  const count = Math.min(sorted.length, Math.max(Math.ceil(ranks.length / KEYS_PER_DROP), spareCount));
  const cutoff = sorted[count - 1];
  // Among light keys the oldest go. Among exhausted ones the inserting table's newest do, so a flood drops its own.
  const tiesToDrop = count - sorted.indexOf(cutoff);
  const firstTie = cutoff < EXHAUSTED ? 0 : sorted.lastIndexOf(cutoff) + 1 - count;
  let tie = -firstTie;
  let position = 0;
  for (const segment of sample) {
    segment.forEach((ref, key) => {
      const rank = ranks[position++];
      if (rank < cutoff || (rank === cutoff && tie++ >= 0 && tie <= tiesToDrop)) store.remove(segment, key, ref);
    });
  }
  return count;
}

function sortedBelow(ranks: Float64Array, belowRank: number): Float64Array {
  const kept = new Float64Array(ranks.length);
  let count = 0;
  for (let index = 0; index < ranks.length; index++) if (ranks[index] < belowRank) kept[count++] = ranks[index];
  return kept.subarray(0, count).sort();
}
