// Each key's peak: the lowest limit that would have refused it nothing. The limit's own meter does the counting, so a
// peak includes whatever that does, such as a sliding window's precision.

import { EMPTY_AT, emptySlot, Gauge, type List, type Meter, SLOT_WIDTH, type Slots } from '../algorithms/meter.ts';
import { Plan } from '../algorithms/plan.ts';
import { MAX_COUNT } from '../limits/check.ts';
import type { AnyLimit } from '../limits/types.ts';
import { lengthened } from './key-numbers.ts';

const MIN_CHARGES_PER_SWEEP = 50_000;

export const isBucket = ({ algorithm }: AnyLimit): boolean => algorithm === 'tokenBucket' || algorithm === 'gcra';

const meterOf = (limit: AnyLimit): Meter => new Plan([{ name: 'peak', limit }]).meters[0];

export class Peaks implements Slots {
  /** The highest peak that the limit allows. */
  readonly limit: number;
  cells: Float64Array = new Float64Array(0);
  readonly lists = new Map<number, List>();
  #peaks: Float64Array = new Float64Array(0);
  #charges = 0;
  #sweepAtCharges = MIN_CHARGES_PER_SWEEP;
  readonly #meter: Meter;
  readonly #gauge = new Gauge();

  constructor(limit: AnyLimit) {
    // A window would carry its excess into the next as debt. A bucket's debt is just what a larger one would have used.
    const endless = isBucket(limit) ? limit : { ...limit, limit: MAX_COUNT };
    this.#meter = meterOf(endless);
    this.limit = meterOf(limit).limit;
  }

  /** Time must not go back. */
  add(keyNumber: number, nowMs: number, cost: number): void {
    if (keyNumber >= this.#peaks.length) this.#makeRoomFor(keyNumber);
    const gauge = this.#gauge;
    const slot = keyNumber * SLOT_WIDTH;
    this.#meter.read(this, slot, nowMs, gauge);
    this.#meter.charge(this, slot, nowMs, gauge, cost, ++this.#charges);
    if (gauge.used > this.#peaks[keyNumber]) this.#peaks[keyNumber] = gauge.used;
    if (this.#charges >= this.#sweepAtCharges) this.#sweep(nowMs);
  }

  /** 0 for a key that was never charged. */
  of(keyNumber: number): number {
    return this.#peaks[keyNumber] ?? 0;
  }

  /** The peaks of the keys that were charged, lowest first. */
  sorted(): Float64Array {
    const all = this.#peaks.slice().sort();
    return all.subarray(all.lastIndexOf(0) + 1);
  }

  #makeRoomFor(keyNumber: number): void {
    const from = this.cells.length;
    this.#peaks = lengthened(this.#peaks, keyNumber + 1);
    this.cells = lengthened(this.cells, this.#peaks.length * SLOT_WIDTH);
    for (let slot = from; slot < this.cells.length; slot += SLOT_WIDTH) this.cells[slot + EMPTY_AT] = -Infinity;
  }

  /** Frees the lists of keys that have gone quiet. */
  #sweep(nowMs: number): void {
    for (const slot of this.lists.keys()) if (this.cells[slot + EMPTY_AT] <= nowMs) emptySlot(this, slot);
    this.#sweepAtCharges = this.#charges + Math.max(MIN_CHARGES_PER_SWEEP, 4 * this.lists.size);
  }
}

/** Peaks from `from` to `to`, both included, and how many keys had one. */
export interface Band {
  readonly from: number;
  readonly to: number;
  readonly keys: number;
}

const BAND_ENDS = [1, 1.5, 2, 3, 5, 7];

/** Sorted peaks in bands that widen evenly on a log scale. One band ends at the limit, and at least one lies beyond. */
export function bandsOf(sortedPeaks: Float64Array, limit: number): Band[] {
  const highest = Math.max(limit + 1, sortedPeaks.at(-1) ?? 0);
  const ends = new Set(limit > 0 ? [limit] : []);
  for (let step = 0, end = 0; end < highest; step++) {
    end = Math.ceil(BAND_ENDS[step % BAND_ENDS.length] * 10 ** Math.floor(step / BAND_ENDS.length));
    ends.add(end);
  }
  let [from, next] = [1, 0];
  return [...ends]
    .sort((a, b) => a - b)
    .map((to) => {
      const first = next;
      while (sortedPeaks[next] <= to) next++;
      const band = { from, to, keys: next - first };
      from = to + 1;
      return band;
    });
}
