export interface Timed {
  readonly deadlineMs: number;
  /** Its place in the heap, or -1. */
  heapIndex: number;
}

/** A binary heap by deadline. Adding is constant time for deadlines that come in order, as one `maxWait` gives. */
export class Deadlines<Item extends Timed> {
  private readonly items: Item[] = [];

  get earliest(): Item | undefined {
    return this.items[0];
  }

  add(item: Item): void {
    if (item.deadlineMs < Infinity) this.place(item, this.items.push(item) - 1);
  }

  remove(item: Item): void {
    if (item.heapIndex < 0) return;
    const last = this.items.pop() as Item;
    if (last !== item) this.place(last, item.heapIndex);
    item.heapIndex = -1;
  }

  /** Moves an item up or down from `start` to where it belongs. */
  private place(item: Item, start: number): void {
    const { items } = this;
    let index = start;
    for (;;) {
      const parent = (index - 1) >> 1;
      let child = 2 * index + 1;
      if (child + 1 < items.length && items[child + 1].deadlineMs < items[child].deadlineMs) child++;
      let next: number;
      if (index > 0 && items[parent].deadlineMs > item.deadlineMs) next = parent;
      else if (child < items.length && items[child].deadlineMs < item.deadlineMs) next = child;
      else break;
      items[index] = items[next];
      items[index].heapIndex = index;
      index = next;
    }
    items[index] = item;
    item.heapIndex = index;
  }
}
