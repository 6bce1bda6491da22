import { type List, MAX_USED } from './meter.ts';
import { ownCopy } from './text.ts';

/**
 * Charges in time order, numbered from 0 for as long as the series lives. It keeps running sums, so that a question
 * about any stretch of it is a binary search.
 */
export class Series implements List {
  /** A time and a running sum for each entry, in pairs. */
  private pairs: number[] = [];
  private labels: (string | undefined)[] | undefined;
  /** The number of the entry at the start of `pairs`. */
  private base = 0;
  /** The number of the oldest entry that has not been dropped. */
  first = 0;

  /** The number that the next entry will have. */
  get end(): number {
    return this.base + this.pairs.length / 2;
  }

  timeOf(index: number): number {
    return this.pairs[2 * (index - this.base)];
  }

  labelOf(index: number): string | undefined {
    return this.labels?.[index - this.base];
  }

  costOf(index: number): number {
    return this.sumBefore(index + 1) - this.sumBefore(index);
  }

  /** The cost of the entries from `first` up to, but not including, `index`. */
  costBefore(index: number): number {
    return this.sumBefore(index) - this.sumBefore(this.first);
  }

  /** The first entry that is later than `afterMs` and by whose end `cost` has been charged; `end` if there is none. */
  seek(afterMs: number, cost: number): number {
    let low = this.first;
    let high = this.end;
    // The answer is most often the oldest entry, so that is tried first.
    for (let probe = low; low < high; probe = Math.floor((low + high) / 2)) {
      if (this.timeOf(probe) > afterMs && this.costBefore(probe + 1) >= cost) high = probe;
      else low = probe + 1;
    }
    return low;
  }

  append(timeMs: number, cost: number, label?: string): void {
    const { end } = this;
    if (label !== undefined) {
      this.labels ??= [];
      this.labels[end - this.base] = ownCopy(label);
    }
    this.pairs.push(timeMs, this.sumBefore(end) + cost);
  }

  dropNewest(): void {
    this.pairs.length -= 2;
    if (this.labels) this.labels.length = this.pairs.length / 2;
  }

  dropBefore(index: number): void {
    this.first = index;
    const dropped = index - this.base;
    const droppedCost = this.sumBefore(index);
    // Copying waits until it frees a quarter, or until the sums would stop being exact.
    if (dropped * 8 < this.pairs.length && droppedCost < MAX_USED) return;
    this.pairs.splice(0, 2 * dropped);
    this.labels?.splice(0, dropped);
    this.base = index;
    this.reduce(index, droppedCost);
  }

  /** Takes `amount` out of one entry. */
  reduce(index: number, amount: number): void {
    const { pairs } = this;
    for (let sum = 2 * (index - this.base) + 1; sum < pairs.length; sum += 2) pairs[sum] -= amount;
  }

  clampTimes(nowMs: number): void {
    const { pairs } = this;
    for (let time = pairs.length - 2; time >= 0 && pairs[time] > nowMs; time -= 2) pairs[time] = nowMs;
  }

  copy(): Series {
    return Object.assign(new Series(), this, { pairs: this.pairs.slice(), labels: this.labels?.slice() });
  }

  private sumBefore(index: number): number {
    return index === this.base ? 0 : this.pairs[2 * (index - this.base) - 1];
  }
}
