// The order of a line: by priority, then by each group's turn, then by arrival.

import type { Seat } from './cohort.ts';
import { Heap, HeapNode } from './heap.ts';
import type { Hold } from './hold.ts';
import type { Waiter } from './waiter.ts';

/** The waiters of one group and priority in a line, sitting or not. */
export class Group {
  readonly name: string;
  readonly priority: number;
  /** The tick at which it came, or was last served. The lowest goes next. */
  turn = 0;
  waiterCount = 0;
  /** How many of them are in an attempt. */
  takenCount = 0;
  /** One for each queue in which it has a seat. */
  readonly rows: GroupSeats[] = [];

  constructor(name: string, priority: number) {
    this.name = name;
    this.priority = priority;
  }

  moveTo(turn: number): void {
    this.turn = turn;
    for (const row of this.rows) row.queue.rows.put(row.node, -this.priority, turn);
  }
}

/** One group's seats in one queue, by the arrival of their heads. */
export class GroupSeats {
  readonly queue: Queue;
  readonly seats: Heap<Seat> = new Heap();
  readonly node: HeapNode<GroupSeats> = new HeapNode(this);

  constructor(queue: Queue) {
    this.queue = queue;
  }
}

/** Whether one seat's head has its turn before another's, in their line. */
export function isAhead(a: Seat, b: Seat): boolean {
  if (a.group === b.group) return a.byArrival.major < b.byArrival.major;
  if (a.group.priority !== b.group.priority) return a.group.priority > b.group.priority;
  return a.group.turn < b.group.turn;
}

/** The seats of a line that have one headroom. A refusal of the first holds up them all. */
export class Queue {
  readonly headroom: number;
  readonly rows: Heap<GroupSeats> = new Heap();
  /** Seats with waiters that their tally lacks. */
  readonly uncounted: Set<Seat> = new Set();
  seatCount = 0;
  /** The latest refusal here. It counts only while the waiter that it refused is first. */
  lastHold: Hold | undefined = undefined;
  /** The tick at which `review` last went through it. */
  reviewedAt = 0;
  private readonly deadlines = new Heap<Seat>();

  constructor(headroom: number) {
    this.headroom = headroom;
  }

  get first(): Seat | undefined {
    return this.rows.top?.seats.top;
  }

  get hold(): Hold | undefined {
    return this.lastHold?.waiter === this.first?.cohort.head ? this.lastHold : undefined;
  }

  /** The seat of the waiter whose `maxWait` ends first. */
  get mostUrgent(): Seat | undefined {
    return this.deadlines.top;
  }

  /** The seats with a waiter whose `maxWait` ends by then. */
  urgentBy(timeMs: number): Seat[] {
    return this.deadlines.upTo(timeMs);
  }

  /** Adds a seat, or puts it in its right place again. */
  put(seat: Seat): void {
    const { head, mostUrgent } = seat.cohort;
    seat.row ??= this.rowFor(seat.group);
    seat.row.seats.put(seat.byArrival, (head as Waiter).arrival);
    if (mostUrgent) this.deadlines.put(seat.byDeadline, mostUrgent.wish.deadlineMs);
    else this.deadlines.remove(seat.byDeadline);
    if (seat.firstUncounted) this.uncounted.add(seat);
  }

  remove(seat: Seat): void {
    const row = seat.row as GroupSeats;
    seat.row = undefined;
    this.seatCount--;
    this.deadlines.remove(seat.byDeadline);
    this.uncounted.delete(seat);
    row.seats.remove(seat.byArrival);
    if (row.seats.top !== undefined) return;
    this.rows.remove(row.node);
    seat.group.rows.splice(seat.group.rows.indexOf(row), 1);
  }

  private rowFor(group: Group): GroupSeats {
    this.seatCount++;
    let row = group.rows.find(({ queue }) => queue === this);
    if (row === undefined) {
      row = new GroupSeats(this);
      group.rows.push(row);
      this.rows.put(row.node, -group.priority, group.turn);
    }
    return row;
  }
}
