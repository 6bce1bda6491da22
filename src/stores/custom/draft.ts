// Runs operations on the values that a driver has read. Nothing here counts until the driver has committed it.

import type { HeadgateError } from '../../errors.ts';
import { MAX_SKEW_MS } from '../../rules/clock.ts';
import { ByteWriter, DAMAGED } from './bytes.ts';
import type { Write } from './driver.ts';
import { faultError, MAX_ROW_SIZE, TOO_BIG } from './faults.ts';
import { decodeRecord, encodeRecord } from './format.ts';
import type { Operation } from './operation.ts';
import { LoadedRecord, Stamps } from './record.ts';

/** A user's clock may stand still while the database's runs. */
const SLACK_WITH_CLOCK_MS = 60_000;
const MIN_EXPIRY_STEP_MS = 4096;
/** Later than this, a database's own times may not reach. */
const MAX_LIFE_MS = 2 ** 44;

/** Rounded up by as much as an eighth of its life, so that most writes leave a row's place in an index as it is. */
function expiryOf(lifeMs: number, nowMs: number): number {
  if (lifeMs > MAX_LIFE_MS) return Infinity;
  const stepMs = Math.max(MIN_EXPIRY_STEP_MS, 2 ** Math.floor(Math.log2(lifeMs / 8)));
  return Math.ceil((nowMs + lifeMs) / stepMs) * stepMs;
}

function isSame(a: Uint8Array, b: Uint8Array): boolean {
  if (a.length !== b.length) return false;
  for (let index = 0; index < a.length; index++) if (a[index] !== b[index]) return false;
  return true;
}

let sharedWriter: ByteWriter | undefined;

export class Draft {
  /** For each operation, unless it has a fault. */
  readonly results: unknown[] = [];
  /** For each id. */
  readonly writes: Write[] = [];
  hasReplaced = false;
  private readonly indexes: ReadonlyMap<string, number>;
  private readonly values: readonly (Uint8Array | undefined)[];
  private readonly stamps = new Stamps();
  private readonly damaged = new Set<number>();
  private readonly faults = new Map<number, HeadgateError>();
  private records: (LoadedRecord | undefined)[] = [];
  /** The record that was last asked for, on which an error is blamed. */
  private blamed = 0;

  /** `indexes` says where each id's value is. A fault costs only the operations on its record: the rest are run again. */
  constructor(
    operations: readonly Operation[],
    indexes: ReadonlyMap<string, number>,
    values: readonly (Uint8Array | undefined)[],
    nowMs: number,
  ) {
    this.indexes = indexes;
    this.values = values;
    for (let isDone = false; !isDone; ) isDone = this.attempt(operations, nowMs);
  }

  /** Of the ids, and of each value as read or as written, whichever is longer. */
  get byteCount(): number {
    let count = 0;
    for (const [id, index] of this.indexes) {
      const write = this.writes[index];
      count +=
        id.length + Math.max(this.values[index]?.length ?? 0, typeof write === 'string' ? 0 : write.bytes.length);
    }
    return count;
  }

  faultOf({ work }: Operation): HeadgateError | undefined {
    if (this.faults.size === 0) return undefined;
    return work.ids.map((id) => this.faults.get(this.indexes.get(id) as number)).find(Boolean);
  }

  private attempt(operations: readonly Operation[], nowMs: number): boolean {
    // All are read first, so that no number of unreadable rows makes for a second attempt.
    this.records = Array.from(this.indexes.values(), (index) => this.load(index));
    try {
      let clockMs: number | undefined;
      for (const [position, operation] of operations.entries()) {
        clockMs = operation.clockMs;
        const isSound = this.faultOf(operation) === undefined;
        this.results[position] = isSound ? operation.work.run(this.recordOf, clockMs ?? nowMs) : undefined;
      }
      this.hasReplaced = false;
      for (let index = 0; index < this.records.length; index++) this.writes[index] = this.save(index, clockMs, nowMs);
      return true;
    } catch (fault) {
      // The writer may have been left in the middle of a value.
      sharedWriter = undefined;
      if (this.faults.has(this.blamed)) throw fault;
      this.faults.set(this.blamed, faultError(fault));
      return false;
    }
  }

  private readonly recordOf = (id: string): LoadedRecord => {
    this.blamed = this.indexes.get(id) as number;
    return this.records[this.blamed] as LoadedRecord;
  };

  private load(index: number): LoadedRecord | undefined {
    if (this.faults.has(index)) return undefined;
    const value = this.values[index];
    const record = new LoadedRecord(this.stamps);
    try {
      if (value !== undefined) decodeRecord(value, record);
      return record;
    } catch (fault) {
      if (fault === DAMAGED) this.damaged.add(index);
      else this.faults.set(index, faultError(fault));
      return new LoadedRecord(this.stamps);
    }
  }

  private save(index: number, clockMs: number | undefined, nowMs: number): Write {
    const [record, value] = [this.records[index], this.values[index]];
    if (!record?.isTouched) return 'keep';
    this.blamed = index;
    this.hasReplaced ||= this.damaged.has(index);
    record.tidy(clockMs ?? nowMs);
    if (record.isBlank) return value === undefined ? 'keep' : 'delete';
    sharedWriter ??= new ByteWriter();
    const bytes = encodeRecord(record, sharedWriter);
    if (bytes.length > MAX_ROW_SIZE) throw TOO_BIG;
    if (value !== undefined && isSame(bytes, value)) return 'keep';
    const lifeMs = Math.max(0, record.endMs - (clockMs ?? nowMs)) + MAX_SKEW_MS;
    return { bytes, expiresAtMs: expiryOf(clockMs === undefined ? lifeMs : lifeMs + SLACK_WITH_CLOCK_MS, nowMs) };
  }
}
