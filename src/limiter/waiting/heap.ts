/** An item's place in one heap. Nodes are in order of `major`, and then of `minor`. */
export class HeapNode<Item> {
  readonly item: Item;
  major = 0;
  minor = 0;
  /** -1 outside the heap. */
  index = -1;

  constructor(item: Item) {
    this.item = item;
  }
}

export const isBefore = <Item>(a: HeapNode<Item>, b: HeapNode<Item>): boolean =>
  a.major < b.major || (a.major === b.major && a.minor < b.minor);

/** A binary heap from which any node can be taken. Adding is constant time for nodes that come in order. */
export class Heap<Item> {
  readonly nodes: HeapNode<Item>[] = [];

  get top(): Item | undefined {
    return this.nodes.length === 0 ? undefined : this.nodes[0].item;
  }

  /** The items whose `major` is at most this, in no order. It looks at no others but their children. */
  upTo(major: number): Item[] {
    const items: Item[] = [];
    const indexes = [0];
    for (const index of indexes) {
      if (index >= this.nodes.length || this.nodes[index].major > major) continue;
      items.push(this.nodes[index].item);
      indexes.push(2 * index + 1, 2 * index + 2);
    }
    return items;
  }

  /** Adds the node, or moves it. */
  put(node: HeapNode<Item>, major: number, minor = 0): void {
    node.major = major;
    node.minor = minor;
    this.place(node, node.index < 0 ? this.nodes.push(node) - 1 : node.index);
  }

  remove(node: HeapNode<Item>): void {
    if (node.index < 0) return;
    const last = this.nodes.pop() as HeapNode<Item>;
    if (last !== node) this.place(last, node.index);
    node.index = -1;
  }

  /** Moves a node up or down from `start` to where it belongs. */
  private place(node: HeapNode<Item>, start: number): void {
    const { nodes } = this;
    let index = start;
    const isRising = index > 0 && isBefore(node, nodes[(index - 1) >> 1]);
    for (;;) {
      let next = isRising ? (index - 1) >> 1 : 2 * index + 1;
      if (next < 0 || next >= nodes.length) break;
      if (!isRising && next + 1 < nodes.length && isBefore(nodes[next + 1], nodes[next])) next++;
      if (isRising ? !isBefore(node, nodes[next]) : !isBefore(nodes[next], node)) break;
      nodes[index] = nodes[next];
      nodes[index].index = index;
      index = next;
    }
    nodes[index] = node;
    node.index = index;
  }
}
