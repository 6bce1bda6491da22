// Chooses who goes to the store together.

import type { Cohort, Seat } from './cohort.ts';
import { type Line, MAX_ATTEMPT_SIZE } from './line.ts';
import { Load } from './load.ts';
import { nextTick, type Waiter } from './waiter.ts';

/** A store that answers at once gains little from a guess at what fits, and each wrong guess must be put back in line. */
const MAX_LOCAL_ATTEMPT_SIZE = 8;

/** A waiter in an attempt. */
export interface Member {
  readonly waiter: Waiter;
  readonly cohort: Cohort;
  /** The turn that its group had in each line, and has again unless it passes. */
  readonly turnsBefore: readonly number[];
  readonly turnAfter: number;
}

/** Waiters, in order, each first in all its lines once those before it have gone. */
export class Attempt {
  readonly members: Member[] = [];
  readonly loads: Map<Line, Load> = new Map();
  readonly askedMs: number;
  readonly askedTick: number = nextTick();
  private readonly mayAsk: (waiter: Waiter) => boolean;
  private isOver = false;

  constructor(nowMs: number, mayAsk: (waiter: Waiter) => boolean) {
    this.askedMs = nowMs;
    this.mayAsk = mayAsk;
  }

  /** Starts at one line, and goes on to those that its waiters share with others. It may find nobody. */
  fill(start: Line): void {
    this.fillFrom(start);
    for (const line of this.loads.keys()) if (line !== start) this.fillFrom(line);
  }

  /** Frees its lines, and puts back all who are still waiting. `passed` have had their group's turn. */
  disband(passed: readonly Member[]): void {
    if (this.isOver) return;
    this.isOver = true;
    if (passed.length < this.members.length) {
      for (let index = this.members.length - 1; index >= 0; index--) {
        const { cohort, turnsBefore } = this.members[index];
        for (const seat of cohort.seats) seat.group.moveTo(turnsBefore[seat.index]);
      }
      for (const { cohort, turnAfter } of passed) for (const seat of cohort.seats) seat.group.moveTo(turnAfter);
    }
    for (const { waiter, cohort } of this.members) {
      waiter.attempt = undefined;
      cohort.restore();
    }
    for (const line of this.loads.keys()) {
      line.attempt = undefined;
      line.stir();
      for (const other of line.stalled ?? []) other.stir();
      line.stalled = undefined;
    }
  }

  private fillFrom(line: Line): void {
    for (let seat = line.next(); seat !== undefined && !this.isFull; seat = line.next()) {
      if (!this.offer(seat)) return;
    }
  }

  private get isFull(): boolean {
    const [first] = this.members;
    if (first === undefined || first.cohort.seats[0].line.store.isShared)
      return this.members.length >= MAX_ATTEMPT_SIZE;
    return !isSimple(first.waiter) || this.members.length >= MAX_LOCAL_ATTEMPT_SIZE;
  }

  /** Takes the seat's head, or moves it out of the way. False if its line must wait. */
  private offer(seat: Seat): boolean {
    const { cohort, line } = seat;
    const waiter = cohort.head as Waiter;
    const [first] = this.members;
    if (first && isSimple(first.waiter) && !isSimple(waiter)) return false;
    const behind = cohort.seats.length === 1 ? [] : this.seatsBehindOthers(seat);
    if (behind.length > 0) return this.stepAside(seat, behind);

    const busy = cohort.seats.find(({ line }) => line.attempt !== undefined && line.attempt !== this)?.line;
    if (busy) {
      busy.stalled ??= new Set();
      busy.stalled.add(line);
      return false;
    }
    if (!this.mayAsk(waiter) || !cohort.seats.every((each) => this.hasRoom(each, waiter))) return false;
    this.take(cohort, waiter);
    return true;
  }

  /** Sits the cohort down in all its lines, and finds those in which it is not yet its turn. */
  private seatsBehindOthers(seat: Seat): Seat[] {
    const others = seat.cohort.seats.filter((other) => other !== seat);
    for (const other of others) {
      other.sit();
      if (other.line.store.clock === seat.line.store.clock) other.line.releaseExpired(this.askedMs);
    }
    return others.filter((other) => other.line.next(other) !== other);
  }

  /** Leaves the lines in which it is first and has not been refused, so that it holds up nobody there. */
  private stepAside({ cohort, line }: Seat, behind: readonly Seat[]): boolean {
    const isAboutToMove = ({ line: other }: Seat): boolean =>
      (other.attempt === undefined || other.attempt === this) && other.next() !== undefined;
    for (const seat of behind) seat.line.stir();
    // Those ahead may pass at once, and then it need not give up its turn here.
    if (behind.every(isAboutToMove) && line.deferredFor !== cohort.head) {
      line.deferredFor = cohort.head;
      line.stir();
      return false;
    }
    line.deferredFor = undefined;
    for (const seat of cohort.seats) {
      if (!behind.includes(seat) && seat.row?.queue.hold === undefined) seat.stand();
    }
    return true;
  }

  private hasRoom(seat: Seat, waiter: Waiter): boolean {
    const load = this.loads.get(seat.line);
    return load === undefined || (load.count < seat.line.attemptSize && load.mayBeFollowedBy(seat.callOf(waiter)));
  }

  private take(cohort: Cohort, waiter: Waiter): void {
    const isInTurn = isSimple(this.members[0]?.waiter ?? waiter);
    for (const seat of cohort.seats) {
      const load = this.loads.get(seat.line) ?? this.claim(seat.line);
      load.count++;
      if (!isInTurn) load.weigh(seat.callOf(waiter), seat.line, this.askedMs);
      if (seat.row) seat.row.queue.lastHold = undefined;
    }
    waiter.attempt = this;
    const turnsBefore = cohort.seats.map(({ group }) => group.turn);
    this.members.push({ waiter, cohort, turnsBefore, turnAfter: cohort.takeHead() });
  }

  private claim(line: Line): Load {
    const load = new Load();
    this.loads.set(line, load);
    line.attempt = this;
    line.isWoken = false;
    line.deferredFor = undefined;
    line.alarm.pause();
    return load;
  }
}

/** Whether it is on one record. A store decides such calls in turn, and stops at the first that it refuses. */
const isSimple = ({ wish }: Waiter): boolean => wish.merged.length === 1;
