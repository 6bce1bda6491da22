const FIRST_SIZE = 32;
const MAX_SIZE = 1024;

/** How many records a transaction takes: as many as it can while it stays well within the timeout, on any link. */
export class BatchSize {
  records: number = FIRST_SIZE;
  private readonly timeoutMs: number;
  /** What a transaction takes however small it is. Smaller ones would not save that. */
  private floorMs = Infinity;

  constructor(timeoutMs: number) {
    this.timeoutMs = timeoutMs;
  }

  note(recordCount: number, tookMs: number): void {
    if (tookMs < this.floorMs || this.records === 1) this.floorMs = tookMs;
    const allowedMs = (this.timeoutMs - this.floorMs) / 4;
    const extraMs = tookMs - this.floorMs;
    if (extraMs > allowedMs) this.records = Math.ceil(this.records / 2);
    else if (extraMs < allowedMs / 2 && recordCount >= this.records)
      this.records = Math.min(MAX_SIZE, 2 * this.records);
  }

  noteTimeout(recordCount: number): void {
    if (recordCount > 1) this.records = Math.min(this.records, Math.ceil(recordCount / 4));
  }
}
