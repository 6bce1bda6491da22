const FIRST_SIZE = 32;

/** How many records a transaction takes: as many as it can while it stays well within the timeout, on any link. */
export class BatchSize {
  records: number;
  private readonly most: number;
  private readonly timeoutMs: number;
  /** What a transaction takes however small it is. Smaller ones would not save that. */
  private floorMs: number | undefined;

  constructor(most: number, timeoutMs: number) {
    this.records = Math.min(FIRST_SIZE, most);
    this.most = most;
    this.timeoutMs = timeoutMs;
  }

  note(recordCount: number, tookMs: number): void {
    // Only a lone record shows it. If even that takes too long, the link has become slower.
    if (recordCount <= 1) this.floorMs = this.records === 1 ? tookMs : Math.min(tookMs, this.floorMs ?? tookMs);
    const { floorMs = 0 } = this;
    const allowedMs = (this.timeoutMs - floorMs) / 4;
    const extraMs = tookMs - floorMs;
    if (extraMs > allowedMs) this.records = Math.ceil(this.records / 2);
    else if (extraMs < allowedMs / 2 && recordCount >= this.records)
      this.records = Math.min(this.most, 2 * this.records);
  }

  noteTimeout(recordCount: number): void {
    if (recordCount > 1) this.records = Math.min(this.records, Math.ceil(recordCount / 4));
  }
}
