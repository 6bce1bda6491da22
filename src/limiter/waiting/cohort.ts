import type { Plan } from '../../algorithms/plan.ts';
import type { Call } from '../../rules/call.ts';
import { Heap, HeapNode } from './heap.ts';
import type { Line } from './line.ts';
import type { Group, GroupSeats } from './queue.ts';
import { Tally } from './tally.ts';
import { nextTick, type Waiter, type Wish } from './waiter.ts';

/**
 * Waiters with the same keys, priority, group and headroom, in order of arrival. Only its head has a turn, so a whole
 * backlog moves from one line to another in a step.
 */
export class Cohort {
  /** One for each of its lines. */
  readonly seats: readonly Seat[];
  first: Waiter | undefined = undefined;
  /** The first that is not in an attempt. */
  head: Waiter | undefined = undefined;
  private last: Waiter | undefined = undefined;
  private readonly deadlines = new Heap<Waiter>();
  private readonly name: string;

  static of(wish: Wish, lines: readonly Line[]): Cohort {
    const groupName = wish.group === undefined ? `${wish.priority}` : `${wish.priority} ${wish.group}`;
    let name = '';
    for (const [index, { id }] of lines.entries()) name += `${id} ${wish.merged[index].call.headroom},`;
    name += `:${groupName}`;
    return lines[0].cohorts.get(name) ?? new Cohort(name, groupName, wish, lines);
  }

  private constructor(name: string, groupName: string, { priority, merged }: Wish, lines: readonly Line[]) {
    this.name = name;
    this.seats = lines.map(
      (line, index) => new Seat(this, index, line, line.group(groupName, priority), merged[index].call.headroom),
    );
    lines[0].cohorts.set(name, this);
  }

  /** The one whose `maxWait` ends first. */
  get mostUrgent(): Waiter | undefined {
    return this.deadlines.top;
  }

  /** Those whose `maxWait` ends by then. */
  urgentBy(timeMs: number): Waiter[] {
    return this.deadlines.upTo(timeMs);
  }

  add(waiter: Waiter): void {
    waiter.cohort = this;
    for (const { core } of waiter.wish.merged) core.waiterCount++;
    waiter.previous = this.last;
    if (this.last) this.last.next = waiter;
    else this.first = waiter;
    this.last = waiter;
    if (waiter.wish.deadlineMs < Infinity) {
      waiter.deadline = new HeapNode(waiter);
      this.deadlines.put(waiter.deadline, waiter.wish.deadlineMs);
    }
    const isHead = this.head === undefined;
    this.head ??= waiter;
    for (const seat of this.seats) seat.noteArrival(waiter, isHead);
  }

  remove(waiter: Waiter): void {
    const { previous, next } = waiter;
    if (previous) previous.next = next;
    else this.first = next;
    if (next) next.previous = previous;
    else this.last = previous;
    if (this.head === waiter) this.head = next;
    if (waiter.deadline) this.deadlines.remove(waiter.deadline);
    for (const seat of this.seats) seat.noteDeparture(waiter);
    for (const { core } of waiter.wish.merged) core.waiterCount--;
    waiter.cohort = waiter.previous = waiter.next = undefined;
    if (this.first === undefined) this.seats[0].line.cohorts.delete(this.name);
  }

  /** Gives up its head to an attempt, and sends its group to the back of each line. Returns that turn. */
  takeHead(): number {
    const turn = nextTick();
    this.head = this.head?.next;
    for (const seat of this.seats) {
      seat.refresh();
      seat.group.takenCount++;
      seat.group.moveTo(turn);
    }
    return turn;
  }

  /** Takes back those whom an attempt left waiting. */
  restore(): void {
    this.head = this.first;
    for (const seat of this.seats) {
      seat.group.takenCount = 0;
      seat.sit();
    }
  }
}

/** A cohort's place in one line. It keeps nobody waiting unless it is sitting there. */
export class Seat {
  readonly cohort: Cohort;
  /** Among its cohort's seats, and so among a waiter's merged entries. */
  readonly index: number;
  readonly line: Line;
  readonly group: Group;
  readonly headroom: number;
  readonly byArrival: HeapNode<Seat> = new HeapNode(this);
  readonly byDeadline: HeapNode<Seat> = new HeapNode(this);
  /** Set while it is sitting. */
  row: GroupSeats | undefined = undefined;
  /** The first waiter that is not yet in the tally. */
  firstUncounted: Waiter | undefined = undefined;
  private tally: Tally | undefined = undefined;

  constructor(cohort: Cohort, index: number, line: Line, group: Group, headroom: number) {
    this.cohort = cohort;
    this.index = index;
    this.line = line;
    this.group = group;
    this.headroom = headroom;
  }

  callOf({ wish }: Waiter): Call {
    return wish.merged[this.index].call;
  }

  sit(): void {
    if (this.cohort.head !== undefined) (this.row?.queue ?? this.line.queue(this.headroom)).put(this);
  }

  stand(): void {
    const queue = this.row?.queue;
    if (queue === undefined) return;
    queue.remove(this);
    if (queue.first === undefined) this.line.removeQueue(queue);
    this.line.stir();
  }

  /** Follows a change in its cohort. */
  refresh(): void {
    if (this.cohort.head === undefined) this.stand();
    else this.row?.queue.put(this);
  }

  noteArrival(waiter: Waiter, isHead: boolean): void {
    this.firstUncounted ??= waiter;
    this.line.noteArrival(this.group, waiter);
    if (isHead) this.sit();
    else this.refresh();
  }

  noteDeparture(waiter: Waiter): void {
    if (this.firstUncounted === waiter) this.firstUncounted = waiter.next;
    const plan = waiter.countedPlans?.[this.index];
    if (plan) this.tally?.count(this.callOf(waiter), plan, -1);
    this.refresh();
    this.line.noteDeparture(this.group);
  }

  /** The least time in which `firstUncounted` and those before it can all pass. */
  spanMsWith(waiter: Waiter, plan: Plan): number {
    this.tally ??= new Tally();
    return this.tally.spanMsWith(this.callOf(waiter), plan);
  }

  /** Adds `firstUncounted` to the tally. */
  count(waiter: Waiter, plan: Plan): void {
    this.firstUncounted = waiter.next;
    waiter.countedPlans ??= new Array(this.cohort.seats.length);
    waiter.countedPlans[this.index] = plan;
    this.tally?.count(this.callOf(waiter), plan, 1);
  }
}
