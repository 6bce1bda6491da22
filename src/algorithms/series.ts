import { ownCopy } from '../limits/text.ts';
import { type List, ListKind, MAX_USED, type PackedList } from './meter.ts';
import { countWhile } from './search.ts';

/** Fewer refunded entries than this are not worth a copy. */
const MIN_EMPTY_TO_COMPACT = 16;

/**
 * Charges in time order. It keeps running sums, so that a question about any stretch of it is a binary search.
 *
 * Each entry has a number, from 0 for as long as the series lives, by which a permit knows it. The methods take an
 * index, which holds only until the next change.
 */
export class Series implements List {
  /** A time and a running sum for each entry, in pairs. */
  private pairs: number[] = [];
  private labels: (string | undefined)[] | undefined;
  /** Each entry's number. They are consecutive, and so not kept, until refunded entries have been taken out. */
  private numbers: number[] | undefined;
  /** How many entries have been refunded in full since those were last taken out. */
  private emptiedCount = 0;
  /** The index of the oldest entry that has not been dropped. */
  first = 0;
  /** The number that the next entry will have. */
  nextNumber = 0;

  static unpack({ numbers, labels }: PackedList): Series {
    const series = new Series();
    const count = numbers[1];
    const numbersAt = 2 + 2 * count;
    for (let index = 0; index < count; index++) {
      series.append(numbers[2 + 2 * index], numbers[3 + 2 * index], labels?.[index] ?? undefined);
    }
    if (numbers.length > numbersAt)
      series.numbers = Array.from({ length: count }, (_, index) => numbers[numbersAt + index]);
    series.nextNumber = numbers[0];
    return series;
  }

  get kind(): number {
    return ListKind.SERIES;
  }

  /** The index after the newest entry's. */
  get end(): number {
    return this.pairs.length / 2;
  }

  /** The index of the entry with this number, or -1 if it has been dropped. */
  indexOf(number: number): number {
    const { numbers, end } = this;
    if (numbers === undefined) return number < this.nextNumber ? Math.max(-1, end - (this.nextNumber - number)) : -1;
    const index = countWhile(end, (each) => numbers[each] < number);
    return numbers[index] === number ? index : -1;
  }

  timeOf(index: number): number {
    return this.pairs[2 * index];
  }

  labelOf(index: number): string | undefined {
    return this.labels?.[index];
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
      this.labels[end] = ownCopy(label);
    }
    this.pairs.push(timeMs, this.sumBefore(end) + cost);
    this.numbers?.push(this.nextNumber);
    this.nextNumber++;
  }

  dropNewest(): void {
    this.pairs.length -= 2;
    if (this.labels) this.labels.length = this.end;
    this.nextNumber = this.numbers?.pop() ?? this.nextNumber - 1;
  }

  dropBefore(index: number): void {
    this.first = index;
    const droppedCost = this.sumBefore(index);
    // Copying waits until it frees a quarter, or until the sums would stop being exact.
    if (index * 4 < this.end && droppedCost < MAX_USED) return;
    this.pairs.splice(0, 2 * index);
    this.labels?.splice(0, index);
    this.numbers?.splice(0, index);
    this.first = 0;
    this.lowerSums(0, droppedCost);
  }

  /** Takes `amount` out of one entry. */
  reduce(index: number, amount: number): void {
    this.lowerSums(index, amount);
    if (this.costOf(index) > 0 || ++this.emptiedCount < Math.max(MIN_EMPTY_TO_COMPACT, this.end / 2)) return;
    this.compact();
  }

  clampTimes(nowMs: number): void {
    const { pairs } = this;
    for (let time = pairs.length - 2; time >= 0 && pairs[time] > nowMs; time -= 2) pairs[time] = nowMs;
  }

  copy(): Series {
    const { pairs, labels, numbers } = this;
    return Object.assign(new Series(), this, {
      pairs: pairs.slice(),
      labels: labels?.slice(),
      numbers: numbers?.slice(),
    });
  }

  /** The next number and the count; a time and a cost for each entry; and their numbers, unless consecutive. */
  pack(): PackedList {
    if (this.emptiedCount > 0) this.compact();
    const { first, end } = this;
    const isConsecutive = first === end || this.numberOf(first) === this.nextNumber - (end - first);
    const numbers = new Float64Array(2 + (end - first) * (isConsecutive ? 2 : 3));
    numbers[0] = this.nextNumber;
    numbers[1] = end - first;
    for (let index = first, at = 2; index < end; index++, at += 2) {
      numbers[at] = this.timeOf(index);
      numbers[at + 1] = this.costOf(index);
    }
    if (!isConsecutive) numbers.set((this.numbers as number[]).slice(first), 2 + 2 * (end - first));
    return { numbers, labels: this.labels?.slice(first) };
  }

  private numberOf(index: number): number {
    return this.numbers?.[index] ?? this.nextNumber - this.end + index;
  }

  /** Takes out the entries that have no cost, so that its size follows what is used. */
  private compact(): void {
    const kept = new Series();
    kept.numbers = [];
    for (let index = this.first; index < this.end; index++) {
      kept.nextNumber = this.numberOf(index);
      if (this.costOf(index) > 0) kept.append(this.timeOf(index), this.costOf(index), this.labelOf(index));
    }
    Object.assign(this, kept, { nextNumber: this.nextNumber });
  }

  private lowerSums(index: number, amount: number): void {
    const { pairs } = this;
    for (let sum = 2 * index + 1; sum < pairs.length; sum += 2) pairs[sum] -= amount;
  }

  private sumBefore(index: number): number {
    return index === 0 ? 0 : this.pairs[2 * index - 1];
  }
}
