import type { List, Meter } from '../../algorithms/meter.ts';
import { ownCopy } from '../../limits/text.ts';
import { NO_SLOT, type RecordView, type StoredLimits, type Strikes } from '../../rules/record.ts';
import { ABSENT, BLOCKED_UNTIL, type Page, PRESSURE, type Ref, TIME } from './pages.ts';
import type { Records, Space } from './space.ts';

/** Shows the rules one of a table's records at a time. Any change to the store may move rows, so each use opens anew. */
export class Row implements RecordView {
  private readonly space: Space;
  private readonly records: Records;
  private key = '';
  private ref: Ref = ABSENT;
  private page: Page;
  private base = 0;
  private lastStamp = 0;

  constructor(space: Space, records: Records) {
    this.space = space;
    this.records = records;
    this.page = space.heap.pageOf(ABSENT);
  }

  open(key: string): this {
    this.key = key;
    this.moveTo(this.records.index.segmentFor(key).get(key) ?? ABSENT);
    return this;
  }

  get cells(): Float64Array {
    return this.page.cells;
  }

  get lists(): Map<number, List> {
    return this.page.lists;
  }

  get meters(): readonly Meter[] {
    return this.page.layout.meters;
  }

  get timeMs(): number {
    return this.page.cells[this.base + TIME];
  }

  set timeMs(timeMs: number) {
    this.page.cells[this.base + TIME] = timeMs;
  }

  get blockedUntilMs(): number {
    return this.page.cells[this.base + BLOCKED_UNTIL];
  }

  set blockedUntilMs(untilMs: number) {
    this.page.cells[this.base + BLOCKED_UNTIL] = untilMs;
  }

  get manualBlockUntilMs(): number {
    return this.page.manualBlocks.get(this.base) ?? -Infinity;
  }

  set manualBlockUntilMs(untilMs: number) {
    if (untilMs > -Infinity) this.page.manualBlocks.set(this.base, untilMs);
    else this.page.manualBlocks.delete(this.base);
  }

  get strikes(): Strikes | undefined {
    return this.page.strikesAt(this.base);
  }

  set strikes(strikes: Strikes | undefined) {
    if (strikes === undefined) this.page.strikes.delete(this.base);
    else this.page.strikes.set(this.base, strikes);
  }

  get storedLimits(): StoredLimits | undefined {
    const { storedLimits } = this.records;
    return storedLimits.size === 0 ? undefined : storedLimits.get(this.key);
  }

  set storedLimits(stored: StoredLimits | undefined) {
    if (stored === undefined) {
      this.records.storedLimits.delete(this.key);
      return;
    }
    this.records.storedLimits.set(ownCopy(this.key), stored);
    this.space.watch(this.records);
  }

  slotOf(meter: Meter, guess: number): number {
    const { layout } = this.page;
    const index = layout.indexOf(meter, guess);
    return index < 0 ? NO_SLOT : this.base + layout.offsetAt(index);
  }

  setSlots(meters: readonly Meter[], nowMs: number): void {
    const { space, records, key } = this;
    if (this.ref === ABSENT) {
      this.moveTo(space.insert(records, key, meters, nowMs));
      return;
    }
    this.moveTo(space.heap.move(this.ref, meters));
    records.index.segmentFor(key).set(key, this.ref);
  }

  newStamp(): number {
    return ++this.lastStamp;
  }

  copy(): Row {
    const copy = new Row(this.space, this.records);
    copy.key = this.key;
    copy.page = this.page.draftOf(this.base);
    return copy;
  }

  /** Forgets its usage, its block and its strikes. */
  erase(): void {
    if (this.ref !== ABSENT) this.space.remove(this.records.index.segmentFor(this.key), this.key, this.ref);
  }

  /** Notes how full the fullest of `limitCount` limits is. Other limits' counts are unknown, so their rank stands. */
  rank(share: number, limitCount: number): void {
    if (this.ref === ABSENT) return;
    const { cells, layout } = this.page;
    const cell = this.base + PRESSURE;
    if (share > cells[cell] || layout.meters.length <= limitCount) cells[cell] = share;
  }

  private moveTo(ref: Ref): void {
    this.ref = ref;
    this.page = this.space.heap.pageOf(ref);
    this.base = this.page.baseOf(ref);
  }
}
