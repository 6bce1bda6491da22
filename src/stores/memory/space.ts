// Keeps a memory store within its bound: frees idle records, and evicts when it is full.

import type { Meter } from '../../algorithms/meter.ts';
import { ownCopy } from '../../limits/text.ts';
import { MAX_SKEW_MS } from '../../rules/clock.ts';
import { liveParts } from '../../rules/limits.ts';
import type { StoredLimits } from '../../rules/record.ts';
import { afterMs, detached, isRequestBound, monotonicMs, unref } from '../../runtime.ts';
import { timeOn } from '../clock.ts';
import type { Clock } from '../types.ts';
import { type Evictable, evict, type Sample } from './eviction.ts';
import { type KeyIndex, SEGMENT_COUNT } from './key-index.ts';
import { Heap, type Ref } from './pages.ts';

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

const weightOf = (key: string): number => 1 + Math.floor(key.length / CHARACTERS_PER_KEY);

export class Space {
  readonly heap = new Heap();
  private readonly clock: Clock | undefined;
  private readonly maxKeys: number;
  private readonly tables = new Set<Records>();
  private weight = 0;
  private isSplit = false;
  private sampleNumber = 0;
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
    if (this.weight + weight > this.maxKeys) this.makeRoom(table, weight, nowMs);
    this.weight += weight;
    if (!this.isSplit && this.weight > SPLIT_ABOVE_KEYS) {
      this.isSplit = true;
      for (const { index } of this.tables) index.splitIfLarge();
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
    if (this.isSplit) table.index.splitIfLarge();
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
      for (const [key, stored] of table.storedLimits) {
        const live = liveParts(stored, this.sweepNowMs - MAX_SKEW_MS);
        if (live === undefined) table.storedLimits.delete(key);
        else if (live !== stored) table.storedLimits.set(key, live);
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

  private makeRoom(inserter: Records, weight: number, nowMs: number): void {
    const store: Evictable = {
      heap: this.heap,
      sampleCount: this.isSplit ? SEGMENT_COUNT : 1,
      nextSample: () => this.nextSample(inserter),
      remove: (segment, key, ref) => this.remove(segment, key, ref),
    };
    while (this.weight > 0 && this.weight + weight > this.maxKeys) evict(store, nowMs);
  }

  private nextSample(inserter: Records): Sample {
    this.sampleNumber = (this.sampleNumber + 1) % SEGMENT_COUNT;
    const sample: Map<string, Ref>[] = [];
    const add = ({ index }: Records): void => {
      const segment = this.isSplit ? index.segmentInSample(this.sampleNumber) : index.segments[0];
      if (segment !== undefined) sample.push(segment);
    };
    for (const table of this.tables) if (table !== inserter) add(table);
    add(inserter);
    return sample;
  }
}
