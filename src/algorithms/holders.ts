import { type List, ListKind, type PackedList } from './meter.ts';
import { countWhile } from './search.ts';

const MAX_PAGE_SIZE = 256;

/** Some holders, in order of their lapse times and then of their ids. */
interface Page {
  readonly lapsesMs: number[];
  readonly ids: number[];
}

/** Who holds a concurrency limit's places, and when each lease lapses. In pages, so that no change moves them all. */
export class Holders implements List {
  private pages: Page[] = [];
  private readonly lapsesById = new Map<number, number>();

  static unpack({ numbers }: PackedList): Holders {
    const holders = new Holders();
    for (let index = 0; index < numbers.length; index += 2) holders.add(numbers[index + 1], numbers[index]);
    return holders;
  }

  get kind(): number {
    return ListKind.HOLDERS;
  }

  get size(): number {
    return this.lapsesById.size;
  }

  get lastLapseMs(): number {
    return this.pages.at(-1)?.lapsesMs.at(-1) ?? -Infinity;
  }

  lapsedCount(nowMs: number): number {
    let count = 0;
    for (const page of this.pages) {
      if (!isBefore(page, page.ids.length - 1, nowMs, Infinity)) return count + positionIn(page, nowMs, Infinity);
      count += page.ids.length;
    }
    return count;
  }

  add(id: number, lapseMs: number): void {
    this.lapsesById.set(id, lapseMs);
    if (this.pages.length === 0) this.pages.push({ lapsesMs: [], ids: [] });
    const number = this.pageFor(lapseMs, id);
    const page = this.pages[number];
    const position = positionIn(page, lapseMs, id);
    page.lapsesMs.splice(position, 0, lapseMs);
    page.ids.splice(position, 0, id);
    if (page.ids.length <= MAX_PAGE_SIZE) return;
    const half = MAX_PAGE_SIZE / 2;
    this.pages.splice(number + 1, 0, { lapsesMs: page.lapsesMs.splice(half), ids: page.ids.splice(half) });
  }

  /** Says whether it held a place. One that has lapsed is left, since a clock a little behind would still count it. */
  remove(id: number, nowMs: number): boolean {
    const lapseMs = this.lapsesById.get(id) ?? -Infinity;
    if (lapseMs <= nowMs) return false;
    const number = this.pageFor(lapseMs, id);
    this.drop(number, positionIn(this.pages[number], lapseMs, id), 1);
    return true;
  }

  dropLapsed(nowMs: number): void {
    while (this.pages.length > 0 && this.pages[0].lapsesMs[0] <= nowMs) {
      this.drop(0, 0, positionIn(this.pages[0], nowMs, Infinity));
    }
  }

  /** The same holders, with every lease moved by `changeMs`. */
  shifted(changeMs: number): Holders {
    const shifted = new Holders();
    shifted.pages = this.pages.map(({ lapsesMs, ids }) => ({
      lapsesMs: lapsesMs.map((lapseMs) => lapseMs + changeMs),
      ids: ids.slice(),
    }));
    for (const [id, lapseMs] of this.lapsesById) shifted.lapsesById.set(id, lapseMs + changeMs);
    return shifted;
  }

  copy(): Holders {
    return this.shifted(0);
  }

  /** Each holder's lapse time and id, the earliest first. */
  pack(): PackedList {
    const numbers: number[] = [];
    for (const { lapsesMs, ids } of this.pages)
      for (const [index, id] of ids.entries()) numbers.push(lapsesMs[index], id);
    return { numbers };
  }

  /** The first page that does not end before this holder, or else the last. */
  private pageFor(lapseMs: number, id: number): number {
    const { pages } = this;
    return countWhile(pages.length - 1, (number) => isBefore(pages[number], pages[number].ids.length - 1, lapseMs, id));
  }

  private drop(number: number, position: number, count: number): void {
    const page = this.pages[number];
    page.lapsesMs.splice(position, count);
    for (const id of page.ids.splice(position, count)) this.lapsesById.delete(id);
    if (page.ids.length === 0) this.pages.splice(number, 1);
  }
}

function isBefore({ lapsesMs, ids }: Page, position: number, lapseMs: number, id: number): boolean {
  return lapsesMs[position] < lapseMs || (lapsesMs[position] === lapseMs && ids[position] < id);
}

function positionIn(page: Page, lapseMs: number, id: number): number {
  return countWhile(page.ids.length, (position) => isBefore(page, position, lapseMs, id));
}
