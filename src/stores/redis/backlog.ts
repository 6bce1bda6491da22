import { Batch } from './batch.ts';
import type { Operation } from './operation.ts';

/** A lane's unsent batches, in the order in which they are to go. */
export class Backlog {
  callCount = 0;
  /** Those that Redis did not get to. They are older than the rest, and go first, by rank. */
  private readonly returned: Batch[] = [];
  /** From `freshFrom` on. The last may have room. */
  private fresh: (Batch | undefined)[] = [];
  private freshFrom = 0;
  private lastRank = 0;

  get first(): Batch | undefined {
    return this.returned.length > 0 ? this.returned[0] : this.fresh[this.freshFrom];
  }

  /** Whether the first batch could take another call. */
  get isGathering(): boolean {
    return this.returned.length === 0 && this.fresh[this.freshFrom]?.isFull === false;
  }

  get batches(): Batch[] {
    return this.returned.concat(this.fresh.slice(this.freshFrom) as Batch[]);
  }

  /** Gives the batch that it has joined. */
  add(operation: Operation): Batch {
    let batch = this.fresh.length > 0 ? this.fresh[this.fresh.length - 1] : undefined;
    if (batch === undefined || batch.isFull) {
      batch = new Batch(++this.lastRank);
      this.fresh.push(batch);
    }
    batch.add(operation);
    this.callCount++;
    return batch;
  }

  /** `rank` is that of the batch that they were sent in. */
  putBack(operations: readonly Operation[], rank: number): void {
    let index = this.returned.length;
    while (index > 0 && this.returned[index - 1].rank > rank) index--;
    this.returned.splice(index, 0, batchOf(operations, rank));
    this.callCount += operations.length;
  }

  removeFirst(): void {
    this.callCount -= (this.first as Batch).callCount;
    if (this.returned.shift() !== undefined) return;
    this.fresh[this.freshFrom++] = undefined;
    // Also in a backlog that never empties.
    if (2 * this.freshFrom < this.fresh.length) return;
    this.fresh = this.fresh.slice(this.freshFrom);
    this.freshFrom = 0;
  }

  removeAll(): Operation[] {
    const operations = this.batches.flatMap((batch) => batch.operations);
    this.returned.length = 0;
    this.fresh = [];
    this.freshFrom = 0;
    this.callCount = 0;
    return operations;
  }
}

export function batchOf(operations: readonly Operation[], rank: number): Batch {
  const batch = new Batch(rank);
  for (const operation of operations) batch.add(operation);
  return batch;
}
