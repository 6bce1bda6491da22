import type { Outcome } from '../../rules/call.ts';
import type { Backend } from '../../stores/backend.ts';
import type { UserEntry } from '../core.ts';
import { lines, type Wakeable } from '../key-state.ts';
import type { Agenda } from './agenda.ts';
import { Alarm } from './alarm.ts';
import type { Attempt } from './attempt.ts';
import type { Cohort, Seat } from './cohort.ts';
import { dueAtMs, type Hold } from './hold.ts';
import { Group, isAhead, Queue } from './queue.ts';
import { needsRecheck, recheck } from './recheck.ts';
import { Ration } from './review.ts';
import { nextTick, type Waiter } from './waiter.ts';

export const MAX_ATTEMPT_SIZE = 256;

/** Who waits for one key, and whose turn it is. */
export class Line implements Wakeable {
  readonly id: number = nextTick();
  readonly store: Backend;
  readonly alarm: Alarm;
  readonly ration: Ration = new Ration();
  /** One for each headroom that has a seat, the least first. */
  readonly queues: Queue[] = [];
  /** Those whose first key is this one. */
  readonly cohorts: Map<string, Cohort> = new Map();
  /** All who name the key, wherever they are sitting. */
  waiterCount = 0;
  lastArrival = 0;
  /** The question that is out to the store. There is one at a time. */
  attempt: Attempt | undefined = undefined;
  /** How many to send together: about twice as many as passed last time. */
  attemptSize: number = MAX_ATTEMPT_SIZE;
  /** Whether something has changed since that question was sent. */
  isWoken = false;
  /** Lines whose next waiter needs this one too, and waits for the answer. */
  stalled: Set<Line> | undefined = undefined;
  /** A waiter for whose sake it has let other lines go first. */
  deferredFor: Waiter | undefined = undefined;
  lastAnswer: { readonly outcome: Outcome; readonly askedMs: number } | undefined = undefined;
  private readonly groups = new Map<string, Group>();
  private readonly agenda: Agenda<Line>;
  private readonly table: UserEntry['table'];
  private readonly key: string;

  static of(entry: UserEntry, agenda: Agenda<Line>): Line {
    return (lines.get(entry.table, entry.key) as Line | undefined) ?? new Line(entry, agenda);
  }

  private constructor({ core, table, key }: UserEntry, agenda: Agenda<Line>) {
    this.store = core.config.store;
    this.alarm = new Alarm(this);
    this.agenda = agenda;
    this.table = table;
    this.key = key;
    lines.set(table, key, this);
  }

  /**
   * The seat whose head may try now. A refused waiter holds up those after it, unless they ask for less headroom.
   * `trying` is a seat whose own refusal does not count.
   */
  next(trying?: Seat): Seat | undefined {
    let next: Seat | undefined;
    let held: Seat | undefined;
    for (const queue of this.queues) {
      const first = queue.first as Seat;
      if (held !== undefined && isAhead(held, first)) continue;
      if (queue.hold !== undefined && first !== trying) held = first;
      else if (next === undefined || isAhead(first, next)) next = first;
    }
    return next;
  }

  /** Each queue that is asleep, with the refusal, its own or one ahead of it, that is known to last longest. */
  heldQueues(): [queue: Queue, hold: Hold][] {
    const found: [Queue, Hold][] = [];
    let held: Queue | undefined;
    for (const queue of this.queues) {
      const ahead = held && isAhead(held.first as Seat, queue.first as Seat) ? held.hold : undefined;
      const own = queue.hold;
      if (own && !ahead) held = queue;
      const hold = own && ahead ? longerOf(own, ahead) : (own ?? ahead);
      if (hold) found.push([queue, hold]);
    }
    return found;
  }

  /** Has the store asked again. With no argument, that is for every queue. */
  release(hold?: Hold): void {
    for (const queue of this.queues) if (hold === undefined || queue.lastHold === hold) queue.lastHold = undefined;
  }

  /** Releases the refusals whose time is up, though the alarm has not yet rung. */
  releaseExpired(nowMs: number): void {
    for (const queue of this.queues) {
      const hold = queue.lastHold;
      if (hold && dueAtMs(hold.refusal) <= nowMs) queue.lastHold = undefined;
      else if (hold && hold.pollAtMs <= nowMs) poll(queue);
    }
  }

  /** Asks again soon, once for any number of wake-ups. */
  wake(): void {
    this.isWoken = true;
    this.release();
    this.stirSoon();
  }

  /** `isPoll` if nothing is known to have ended. */
  ring(isPoll: boolean): void {
    if (isPoll) for (const queue of this.queues) poll(queue);
    else this.release();
    this.stir();
    this.agenda.run();
  }

  stir(): void {
    this.agenda.add(this);
  }

  stirSoon(): void {
    this.agenda.postpone(this);
  }

  /** With nobody sitting here. */
  rest(): void {
    this.alarm.stop();
    this.deferredFor = undefined;
    if (this.waiterCount === 0 && lines.get(this.table, this.key) === this) lines.delete(this.table, this.key);
  }

  group(name: string, priority: number): Group {
    let group = this.groups.get(name);
    if (group === undefined) {
      group = new Group(name, priority);
      this.groups.set(name, group);
    }
    return group;
  }

  queue(headroom: number): Queue {
    const { queues } = this;
    let index = 0;
    while (index < queues.length && queues[index].headroom < headroom) index++;
    if (index === queues.length) queues.push(new Queue(headroom));
    else if (queues[index].headroom !== headroom) queues.splice(index, 0, new Queue(headroom));
    return queues[index];
  }

  removeQueue(queue: Queue): void {
    this.queues.splice(this.queues.indexOf(queue), 1);
  }

  noteArrival(group: Group, { arrival }: Waiter): void {
    // Those in an attempt are as good as served, so that the order does not depend on how long a store takes.
    if (group.waiterCount++ <= group.takenCount) group.moveTo(arrival);
    this.ration.noteArrival(++this.waiterCount);
    this.lastArrival = arrival;
    this.stir();
  }

  noteDeparture(group: Group): void {
    if (--group.waiterCount === 0) this.groups.delete(group.name);
    this.waiterCount--;
    this.stir();
  }
}

function poll(queue: Queue): void {
  if (!needsRecheck(queue)) queue.lastHold = undefined;
  else if (queue.hold?.pollAtMs !== Infinity) void recheck(queue);
}

function longerOf(a: Hold, b: Hold): Hold {
  return a.refusal.askedMs + a.refusal.waitMs >= b.refusal.askedMs + b.refusal.waitMs ? a : b;
}
