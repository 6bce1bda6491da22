// Keeps a memory store within its bound: frees idle records, and evicts when it is full.

import type { Meter } from '../../algorithms/meter.ts';
import { ownCopy } from '../../algorithms/text.ts';
import { MAX_SKEW_MS } from '../../rules/clock.ts';
import type { StoredLimits } from '../../rules/record.ts';
import { afterMs, detached, isRequestBound, monotonicMs, unref } from '../../runtime.ts';
import { timeOn } from '../clock.ts';
import type { Clock } from '../types.ts';
import { type KeyIndex, SEGMENT_COUNT } from './key-index.ts';
import { BLOCKED_UNTIL, Heap, PRESSURE, type Ref } from './pages.ts';

/** What a table keeps in the space. */
export interface Records {
  readonly index: KeyIndex;
  readonly storedLimits: Map<string, StoredLimits>;
}

/** A key counts once more for each this many characters. */
const CHARACTERS_PER_KEY = 128;
const SPLIT_ABOVE_KEYS = 16_384;
/** A smaller store is left to the timer. */
const SWEEP_ON_INSERT_ABOVE_KEYS = 1024;
const SWEEP_SLICE_MS = 2;
const SWEEP_PAUSE_MS = 1000;
/** Between sweeps a big store rests 1 ms for each this many keys, which holds sweeping near 1% of a core. */
const KEYS_PER_PAUSE_MS = 100;

// Eviction ranks, lowest first. Between the first two lie the shares in use.
const EXPIRED = -1;
const EXHAUSTED = 1;
const BLOCKED = 2;

const weightOf = (key: string): number => 1 + Math.floor(key.length / CHARACTERS_PER_KEY);

export class Space {
  readonly heap = new Heap();
  private readonly clock: Clock | undefined;
  private readonly maxKeys: number;
  private readonly tables = new Set<Records>();
  private weight = 0;
  private isSplit = false;
  private evictionSegment = 0;
  private sweep: Iterator<void> | undefined;
  private sweepNowMs = 0;
  private hasTimer = false;

  constructor(clock: Clock | undefined, maxKeys: number) {
    this.clock = clock;
    this.maxKeys = maxKeys;
  }

  /** Makes a record for a key that has none. */
  insert(table: Records, key: string, meters: readonly Meter[], nowMs: number): Ref {
    // Sweeping faster than keys arrive keeps up even where no timer fires.
    if (this.weight > SWEEP_ON_INSERT_ABOVE_KEYS || isRequestBound) this.sweepSome(2, nowMs);
    const weight = weightOf(key);
    while (this.weight > 0 && this.weight + weight > this.maxKeys) this.evict(table, nowMs);
    this.weight += weight;
    if (!this.isSplit && this.weight > SPLIT_ABOVE_KEYS) {
      this.isSplit = true;
      for (const { index } of this.tables) index.split();
    }
    this.watch(table);
    const ref = this.heap.allocate(meters);
    table.index.segmentFor(key).set(ownCopy(key), ref);
    return ref;
  }

  remove(segment: Map<string, Ref>, key: string, ref: Ref): void {
    segment.delete(key);
    this.heap.free(ref);
    this.weight -= weightOf(key);
  }

  /** Sweeps the table for as long as it holds anything. */
  watch(table: Records): void {
    this.tables.add(table);
    if (this.isSplit) table.index.split();
    if (this.hasTimer || isRequestBound) return;
    this.hasTimer = true;
    const space = new WeakRef<Space>(this);
    Space.startTimer(space);
  }

  // Static, so that the timer's closure holds the space only weakly and an abandoned store is collected.
  private static startTimer(space: WeakRef<Space>): void {
    const tick = (): void => {
      const pauseMs = space.deref()?.sweepSlice();
      if (pauseMs !== undefined) unref(afterMs(pauseMs, tick));
    };
    detached(() => unref(afterMs(SWEEP_PAUSE_MS, tick)));
  }

  /** Sweeps for a moment. Returns the pause before the next time, or nothing if the store is empty. */
  private sweepSlice(): number | undefined {
    let nowMs: number;
    try {
      nowMs = timeOn(this.clock);
    } catch {
      // The next call reports a broken clock to someone who can handle it.
      return SWEEP_PAUSE_MS;
    }
    const stopMs = monotonicMs() + SWEEP_SLICE_MS;
    while (this.sweepSome(256, nowMs)) if (monotonicMs() > stopMs) return 0;
    this.hasTimer = this.tables.size > 0;
    return this.hasTimer ? Math.max(SWEEP_PAUSE_MS, this.weight / KEYS_PER_PAUSE_MS) : undefined;
  }

  /** Visits up to `count` keys. Says whether the sweep has further to go. */
  private sweepSome(count: number, nowMs: number): boolean {
    this.sweepNowMs = nowMs;
    this.sweep ??= this.visitAll();
    for (let visited = 0; visited < count; visited++) {
      if (!this.sweep.next().done) continue;
      this.sweep = undefined;
      return false;
    }
    return true;
  }

  private *visitAll(): Generator<void> {
    for (const table of this.tables) {
      for (const segment of table.index.segments) {
        for (const [key, ref] of segment) {
          this.visit(segment, key, ref);
          yield;
        }
      }
      for (const [key, { untilMs }] of table.storedLimits) {
        if (untilMs + MAX_SKEW_MS <= this.sweepNowMs) table.storedLimits.delete(key);
        yield;
      }
      if (table.index.isEmpty && table.storedLimits.size === 0) this.tables.delete(table);
    }
  }

  private visit(segment: Map<string, Ref>, key: string, ref: Ref): void {
    const page = this.heap.pageOf(ref);
    // A record outlives its usage by the skew, or a clock set back a little would find it gone.
    if (page.expiryMs(page.baseOf(ref)) + MAX_SKEW_MS <= this.sweepNowMs) {
      this.remove(segment, key, ref);
      return;
    }
    const moved = this.heap.compact(ref);
    if (moved !== ref) segment.set(key, moved);
  }

  /** Drops the least valuable keys of a small store, or of one segment of a big one, which is a fair sample. */
  private evict(inserter: Records, nowMs: number): void {
    this.evictionSegment = this.isSplit ? (this.evictionSegment + 1) % SEGMENT_COUNT : 0;
    const tables = [...this.tables].sort((a, b) => Number(a === inserter) - Number(b === inserter));
    const segments = tables.map(({ index }) => index.segments[this.evictionSegment]);
    const ranks = new Float64Array(segments.reduce((count, segment) => count + segment.size, 0));
    if (ranks.length === 0) return;
    let position = 0;
    for (const segment of segments) for (const ref of segment.values()) ranks[position++] = this.rankOf(ref, nowMs);

    // Several go at once, so that the scan is paid for by many insertions; more, if they are all equally light.
    const sorted = ranks.slice().sort();
    const lowestCount = sorted.lastIndexOf(sorted[0]) + 1;
    const spareCount = sorted[0] < EXHAUSTED ? Math.min(lowestCount, Math.ceil(ranks.length / 16)) : 0;
    const count = Math.max(Math.ceil(ranks.length / 256), spareCount);
    const cutoff = sorted[count - 1];
    // Among light keys the oldest go. Among exhausted ones the inserting table's newest do, so a flood drops its own.
    const tiesToDrop = count - sorted.indexOf(cutoff);
    const firstTie = cutoff < EXHAUSTED ? 0 : sorted.lastIndexOf(cutoff) + 1 - count;
    let tie = -firstTie;
    position = 0;
    for (const segment of segments) {
      for (const [key, ref] of segment) {
        const rank = ranks[position++];
        if (rank < cutoff || (rank === cutoff && tie++ >= 0 && tie <= tiesToDrop)) this.remove(segment, key, ref);
      }
    }
  }

  private rankOf(ref: Ref, nowMs: number): number {
    const page = this.heap.pageOf(ref);
    const base = page.baseOf(ref);
    if (page.expiryMs(base) <= nowMs) return EXPIRED;
    return page.cells[base + BLOCKED_UNTIL] > nowMs ? BLOCKED : Math.min(EXHAUSTED, page.cells[base + PRESSURE]);
  }
}
