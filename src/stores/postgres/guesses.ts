import { monotonicMs } from '../../runtime.ts';
import type { Write } from '../custom/driver.ts';
import type { Snapshot } from './statements.ts';

const MAX_KEPT_BYTES = 6 * 2 ** 20;
/** About what the heap needs for a row beyond its id and value. */
const BYTES_PER_ROW = 300;
/** Where other processes write the same rows, guesses keep failing. This keeps the wasted round trips to 3%. */
const PAUSE_AFTER_MISS = 32;
/** For times rounded down to milliseconds, and a little jitter. */
const SLACK_MS = 3;
/** About what reading a row would have taken. */
const SLACK_PER_ROW_MS = 0.01;

interface Row {
  value: Uint8Array;
  version: string;
}

/**
 * Saves the read, by guessing that rows are as this process last wrote them and by reckoning the database's time.
 * Nothing rests on a guess until the write that follows from it has found both to be right.
 */
export class Guesses {
  private readonly rows = new Map<string, Row>();
  private keptBytes = 0;
  private pauseCount = 0;
  /** The least that the database's clock can be ahead of `monotonicMs`. */
  private offsetMs = -Infinity;
  private quickestTripMs = Infinity;

  guess(ids: string[]): Snapshot | undefined {
    if (this.pauseCount > 0) return void this.pauseCount--;
    if (this.offsetMs === -Infinity) return undefined;
    const values: Uint8Array[] = [];
    const versions: string[] = [];
    for (const id of ids) {
      const row = this.rows.get(id);
      if (row === undefined) return undefined;
      values.push(row.value);
      versions.push(row.version);
    }
    return { ids, values, versions, nowMs: this.reckonMs() };
  }

  /** The database's time by which a write sent now must arrive, if its guess is to be about as fresh as a read. */
  arrivalMs(rowCount: number): number {
    return this.reckonMs() + Math.ceil(this.quickestTripMs + rowCount * SLACK_PER_ROW_MS) + SLACK_MS;
  }

  /** A reply with the database's time has just come, to a query sent at `sentMs`. */
  noteTime(nowMs: number, sentMs: number): void {
    const receivedMs = monotonicMs();
    this.offsetMs = Math.max(this.offsetMs, nowMs - receivedMs);
    this.quickestTripMs = Math.min(this.quickestTripMs, receivedMs - sentMs);
  }

  /** Keeps the bytes themselves, which the store makes anew for each write. */
  noteWrites(ids: string[], writes: Write[], version: string): void {
    if (this.keptBytes > MAX_KEPT_BYTES) {
      this.rows.clear();
      this.keptBytes = 0;
    }
    for (const [index, id] of ids.entries()) {
      const write = writes[index];
      if (write === 'keep') continue;
      const old = this.rows.get(id);
      if (old) this.keptBytes -= sizeOf(id, old.value);
      if (write === 'delete') {
        this.rows.delete(id);
      } else {
        this.rows.set(id, { value: write.bytes, version });
        this.keptBytes += sizeOf(id, write.bytes);
      }
    }
  }

  /** The clock may have been set, or the server changed, so its time is learnt anew from the reads that follow. */
  noteMiss(): void {
    this.pauseCount = PAUSE_AFTER_MISS;
    this.offsetMs = -Infinity;
    this.quickestTripMs = Infinity;
  }

  private reckonMs(): number {
    return Math.floor(monotonicMs() + this.offsetMs);
  }
}

const sizeOf = (id: string, value: Uint8Array): number => BYTES_PER_ROW + id.length + value.length;
