const FIRST_RECORDS = 32;
/** Rows of this size in all cross even a narrow link quickly. If they are slow, it is not for being too many. */
const SMALL_BYTES = 8192;

const [MIN_WEIGHT, MAX_WEIGHT] = [256, 8192];
/** About how long the rules may take, while other processes wait for the rows. */
const RULES_MS = 4;

/** What one transaction took on, and how long that took. */
export interface Effort {
  readonly recordCount: number;
  readonly weight: number;
  /** Of its ids and values, if it got as far as reading. */
  readonly byteCount: number;
  readonly rulesMs: number;
}

/** How much a transaction takes on: as much as it can while it stays well within the timeout, on any link. */
export class BatchSize {
  records: number;
  /** It starts low, since the rules are slow until they have been compiled. */
  weight: number = MIN_WEIGHT;
  private readonly mostRecords: number;
  private readonly timeoutMs: number;
  /** How many records of the latest size are small. */
  private fewRecords = 1;
  /** What a small transaction takes: distance, and waiting for locks. Smaller ones would only add to those. */
  private floorMs: number | undefined;

  constructor(mostRecords: number, timeoutMs: number) {
    this.records = Math.min(FIRST_RECORDS, mostRecords);
    this.mostRecords = mostRecords;
    this.timeoutMs = timeoutMs;
  }

  note({ recordCount, weight, byteCount, rulesMs }: Effort, tookMs: number): void {
    if (recordCount === 0) return;
    if (rulesMs > RULES_MS) this.weight = Math.max(MIN_WEIGHT, this.weight / 2);
    else if (rulesMs < RULES_MS / 2 && 2 * weight > this.weight) this.weight = Math.min(MAX_WEIGHT, 2 * this.weight);

    this.fewRecords = Math.ceil((SMALL_BYTES * recordCount) / byteCount);
    if (recordCount <= this.fewRecords) {
      this.floorMs = this.records <= this.fewRecords ? tookMs : Math.min(tookMs, this.floorMs ?? tookMs);
    }
    const { floorMs = 0, timeoutMs } = this;
    const allowedMs = Math.max(timeoutMs / 16, (timeoutMs - floorMs) / 4);
    const extraMs = tookMs - floorMs;
    if (extraMs > allowedMs) this.shrinkTo(this.records / 2);
    else if (extraMs < allowedMs / 2 && recordCount >= this.records) {
      this.records = Math.min(this.mostRecords, 2 * this.records);
    }
  }

  noteTimeout({ recordCount }: Effort): void {
    this.weight = MIN_WEIGHT;
    if (recordCount > 1) this.shrinkTo(recordCount / 4);
  }

  private shrinkTo(records: number): void {
    this.records = Math.min(this.records, Math.max(this.fewRecords, Math.ceil(records)));
  }
}
