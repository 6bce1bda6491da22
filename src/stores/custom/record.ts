import { EMPTY_AT, type List, type Meter, SLOT_WIDTH } from '../../algorithms/meter.ts';
import { MAX_SKEW_MS } from '../../rules/clock.ts';
import { liveParts } from '../../rules/limits.ts';
import { NO_SLOT, type RecordView, type StoredLimits, type Strikes } from '../../rules/record.ts';
import { type Layout, layoutOf, NO_SLOTS } from './layout.ts';

/** Gives stamps. Each transaction counts up from a random number, so that no two processes give the same. */
export class Stamps {
  private last = Math.floor(Math.random() * 2 ** 52);

  next(): number {
    return ++this.last;
  }
}

const NO_CELLS = new Float64Array(0);

/** One key's record for the length of a transaction. */
export class LoadedRecord implements RecordView {
  timeMs = -Infinity;
  blockedUntilMs = -Infinity;
  manualBlockUntilMs = -Infinity;
  strikes: Strikes | undefined = undefined;
  storedLimits: StoredLimits | undefined = undefined;
  layout: Layout = NO_SLOTS;
  cells: Float64Array = NO_CELLS;
  lists: Map<number, List> = new Map();
  /** Sections of a later release, which are kept as they are. */
  unknownSections: Uint8Array[] | undefined = undefined;
  /** Whether an operation may have changed it. */
  isTouched = false;
  private readonly stamps: Stamps;

  constructor(stamps: Stamps) {
    this.stamps = stamps;
  }

  get meters(): readonly Meter[] {
    return this.layout.meters;
  }

  get isBlank(): boolean {
    return this.timeMs === -Infinity && this.storedLimits === undefined && this.unknownSections === undefined;
  }

  /** From when it holds nothing. */
  get endMs(): number {
    const { cells } = this;
    let endMs = Math.max(this.timeMs, this.blockedUntilMs, this.strikes?.forgetAtMs ?? -Infinity);
    for (let slot = 0; slot < cells.length; slot += SLOT_WIDTH) endMs = Math.max(endMs, cells[slot + EMPTY_AT]);
    for (const { untilMs } of this.storedLimits ?? []) endMs = Math.max(endMs, untilMs);
    return endMs;
  }

  slotOf(meter: Meter): number {
    const index = this.layout.indexes.get(meter.id);
    return index === undefined ? NO_SLOT : index * SLOT_WIDTH;
  }

  setSlots(meters: readonly Meter[]): void {
    const cells = new Float64Array(meters.length * SLOT_WIDTH);
    const lists = new Map<number, List>();
    meters.forEach((meter, index) => {
      const [from, to] = [this.slotOf(meter), index * SLOT_WIDTH];
      if (from === NO_SLOT) cells[to + EMPTY_AT] = -Infinity;
      else cells.set(this.cells.subarray(from, from + SLOT_WIDTH), to);
      const list = this.lists.get(from);
      if (list !== undefined) lists.set(to, list);
    });
    this.layout = layoutOf(meters);
    this.cells = cells;
    this.lists = lists;
  }

  newStamp(): number {
    return this.stamps.next();
  }

  copy(): LoadedRecord {
    const lists = new Map(Array.from(this.lists, ([slot, list]) => [slot, list.copy()]));
    return Object.assign(new LoadedRecord(this.stamps), this, { cells: this.cells.slice(), lists });
  }

  /** Forgets its usage, its block and its strikes. */
  erase(): void {
    const { storedLimits, isTouched } = this;
    Object.assign(this, new LoadedRecord(this.stamps), { storedLimits, isTouched });
  }

  /** Drops what has ended, which changes no decision. */
  tidy(clockMs: number): void {
    const isInUse = (_: Meter, index: number): boolean => this.cells[index * SLOT_WIDTH + EMPTY_AT] > this.timeMs;
    if (!this.meters.every(isInUse)) this.setSlots(this.meters.filter(isInUse));
    if (this.strikes !== undefined && this.strikes.forgetAtMs <= this.timeMs) this.strikes = undefined;
    this.storedLimits = liveParts(this.storedLimits, clockMs - MAX_SKEW_MS);
  }
}
