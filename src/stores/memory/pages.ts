// Records are rows of flat numbers in shared pages: an object per key would take twice the memory.
import { EMPTY_AT, type List, type Meter, SLOT_WIDTH, type Slots } from '../../algorithms/meter.ts';
import type { Strikes } from '../../rules/record.ts';

/** The last write to the record's usage or block. */
export const TIME = 0;
export const BLOCKED_UNTIL = 1;
/** The fullest limit's share in use at the last charge, which ranks the record for eviction. */
export const PRESSURE = 2;
export const HEADER_WIDTH = 3;

const ROW_BITS = 10;
const MAX_ROWS = 1 << ROW_BITS;

/** A page's number and a row in it, in one small integer. */
export type Ref = number;
/** The ref of every key that has no record: a row that is never written. */
export const ABSENT: Ref = 0;

/** Which limits a row has slots for. */
export class Layout {
  readonly meters: readonly Meter[];
  readonly width: number;
  /** The id of its meter, if it has just one. */
  readonly soleId: string | undefined;
  rowCount = 0;
  openPage: Page | undefined;
  private readonly indexes: ReadonlyMap<string, number>;

  constructor(meters: readonly Meter[]) {
    this.meters = meters;
    this.soleId = meters.length === 1 ? meters[0].id : undefined;
    this.width = this.offsetAt(meters.length);
    this.indexes = new Map(meters.map(({ id }, index) => [id, index]));
  }

  offsetAt(index: number): number {
    return HEADER_WIDTH + index * SLOT_WIDTH;
  }

  /** Which of its slots is the meter's, or -1. It is most often the one at `guess`. */
  indexOf(meter: Meter, guess: number): number {
    return guess < this.meters.length && this.meters[guess] === meter ? guess : (this.indexes.get(meter.id) ?? -1);
  }
}

/** Rows of one layout. A row is handed out once; the page goes when its last row does. */
export class Page implements Slots {
  readonly layout: Layout;
  readonly number: number;
  readonly cells: Float64Array;
  readonly lists = new Map<number, List>();
  /** The end of each row's block from `block()`, which no refund lifts. */
  readonly manualBlocks = new Map<number, number>();
  readonly strikes = new Map<number, Strikes>();
  readonly capacity: number;
  nextRow = 0;
  rowCount = 0;

  constructor(layout: Layout, number: number, capacity: number) {
    this.layout = layout;
    this.number = number;
    this.capacity = capacity;
    this.cells = new Float64Array(capacity * layout.width);
  }

  baseOf(ref: Ref): number {
    return (ref & (MAX_ROWS - 1)) * this.layout.width;
  }

  strikesAt(base: number): Strikes | undefined {
    return this.strikes.size === 0 ? undefined : this.strikes.get(base);
  }

  /** Hands out a row with no usage. */
  takeRow(): Ref {
    const ref = this.number * MAX_ROWS + this.nextRow++;
    const base = this.baseOf(ref);
    this.cells[base + TIME] = this.cells[base + BLOCKED_UNTIL] = -Infinity;
    for (let slot = base + HEADER_WIDTH; slot < base + this.layout.width; slot += SLOT_WIDTH) {
      this.cells[slot + EMPTY_AT] = -Infinity;
    }
    return ref;
  }

  /** Copies into a row all of another's that this layout has a slot for. */
  copyRow(base: number, source: Page, sourceBase: number): void {
    for (let cell = 0; cell < HEADER_WIDTH; cell++) this.cells[base + cell] = source.cells[sourceBase + cell];
    const manualUntilMs = source.manualBlocks.get(sourceBase);
    if (manualUntilMs !== undefined) this.manualBlocks.set(base, manualUntilMs);
    const strikes = source.strikesAt(sourceBase);
    if (strikes !== undefined) this.strikes.set(base, strikes);
    for (const [sourceIndex, meter] of source.layout.meters.entries()) {
      const index = this.layout.indexOf(meter, sourceIndex);
      if (index < 0) continue;
      const offset = this.layout.offsetAt(index);
      const from = sourceBase + source.layout.offsetAt(sourceIndex);
      for (let cell = 0; cell < SLOT_WIDTH; cell++) this.cells[base + offset + cell] = source.cells[from + cell];
      const list = source.lists.get(from);
      if (list) this.lists.set(base + offset, list);
    }
  }

  /** A page whose one row is a copy of this one, to change without effect. */
  draftOf(base: number): Page {
    const draft = new Page(this.layout, 0, 1);
    draft.copyRow(0, this, base);
    for (const [slot, list] of draft.lists) draft.lists.set(slot, list.copy());
    return draft;
  }

  /** From when the row holds nothing. */
  expiryMs(base: number): number {
    let expiryMs = Math.max(this.cells[base + TIME], this.cells[base + BLOCKED_UNTIL]);
    for (let slot = base + HEADER_WIDTH; slot < base + this.layout.width; slot += SLOT_WIDTH) {
      expiryMs = Math.max(expiryMs, this.cells[slot + EMPTY_AT]);
    }
    return Math.max(expiryMs, this.strikesAt(base)?.forgetAtMs ?? -Infinity);
  }
}

const layoutKey = (meters: readonly Meter[]): string => meters.map((meter) => meter.id).join(' ');

/** All the pages of a store. */
export class Heap {
  private readonly pages: (Page | undefined)[] = [new Page(new Layout([]), 0, 1)];
  private readonly freeNumbers: number[] = [];
  private readonly layouts = new Map<string, Layout>();
  private lastLayout: Layout | undefined;

  constructor() {
    this.pageOf(ABSENT).takeRow();
  }

  pageOf(ref: Ref): Page {
    return this.pages[ref >> ROW_BITS] as Page;
  }

  allocate(meters: readonly Meter[]): Ref {
    const layout = this.layoutOf(meters);
    if (layout.openPage === undefined) {
      // Pages grow with their layout's use, so that many rare layouts stay small.
      const capacity = Math.min(MAX_ROWS, Math.max(2, layout.rowCount));
      layout.openPage = new Page(layout, this.freeNumbers.pop() ?? this.pages.length, capacity);
      this.pages[layout.openPage.number] = layout.openPage;
    }
    const page = layout.openPage;
    const ref = page.takeRow();
    if (page.nextRow === page.capacity) layout.openPage = undefined;
    page.rowCount++;
    layout.rowCount++;
    return ref;
  }

  free(ref: Ref): void {
    const page = this.pageOf(ref);
    const { layout } = page;
    const base = page.baseOf(ref);
    if (page.manualBlocks.size > 0) page.manualBlocks.delete(base);
    if (page.strikes.size > 0) page.strikes.delete(base);
    if (page.lists.size > 0) {
      for (let index = 0; index < layout.meters.length; index++) page.lists.delete(base + layout.offsetAt(index));
    }
    if (--page.rowCount === 0) {
      this.pages[page.number] = undefined;
      this.freeNumbers.push(page.number);
      if (layout.openPage === page) layout.openPage = undefined;
    }
    if (--layout.rowCount === 0) {
      this.layouts.delete(layoutKey(layout.meters));
      this.lastLayout = undefined;
    }
  }

  /** Moves a record to a new row with slots for these meters. */
  move(ref: Ref, meters: readonly Meter[]): Ref {
    const moved = this.allocate(meters);
    const from = this.pageOf(ref);
    const to = this.pageOf(moved);
    to.copyRow(to.baseOf(moved), from, from.baseOf(ref));
    this.free(ref);
    return moved;
  }

  /** Moves a record out of a page that is mostly unused, so that a few survivors do not hold many pages. */
  compact(ref: Ref): Ref {
    const page = this.pageOf(ref);
    return page.rowCount * 2 < page.capacity && page !== page.layout.openPage
      ? this.move(ref, page.layout.meters)
      : ref;
  }

  private layoutOf(meters: readonly Meter[]): Layout {
    if (this.lastLayout?.meters === meters) return this.lastLayout;
    const key = layoutKey(meters);
    this.lastLayout = this.layouts.get(key) ?? new Layout(meters);
    this.layouts.set(key, this.lastLayout);
    return this.lastLayout;
  }
}
