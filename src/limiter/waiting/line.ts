import type { Decision } from '../../decision.ts';
import { TOO_LARGE } from '../../rules/call.ts';
import { isSameCost } from '../../rules/cost.ts';
import { planInForce } from '../../rules/limits.ts';
import { detached } from '../../runtime.ts';
import type { Backend } from '../../stores/backend.ts';
import { setAlarm, timeOn } from '../../stores/clock.ts';
import type { Ruling, UserEntry } from '../core.ts';
import { decisionIn } from '../decide.ts';
import { assumedOutcome, decisionOf, withWait } from '../figures.ts';
import { checkRuling } from '../mistakes.ts';
import { HeldPermit } from '../permit.ts';
import { type Refusal, refusalOf, rulingsFor } from './attempt.ts';
import { MAX_PAUSE_MS, type Polls, pollsOf } from './polls.ts';
import { type Waiter, Waiters } from './waiters.ts';

const MAX_GROUP_SIZE = 256;

/** Serves one key's waiters in order. Only the front of the line asks the store, and the line has one timer. */
export class Line {
  private readonly waiters = new Waiters();
  private readonly store: Backend;
  private readonly polls: Polls;
  private readonly onEmpty: () => void;
  private refusal: Refusal | undefined;
  private cancelAlarm: (() => void) | undefined;
  private isAsking = false;
  private isWoken = false;
  private askCount = 0;
  /** The refusals since a waiter last passed. */
  private refusalCount = 0;
  private heldAtMs = 0;
  /** How many to send to the store together: about twice as many as passed last time. */
  private groupSize = MAX_GROUP_SIZE;

  constructor(store: Backend, onEmpty: () => void) {
    this.store = store;
    this.polls = pollsOf(store);
    this.polls.add(this);
    this.onEmpty = onEmpty;
  }

  join(waiter: Waiter): void {
    waiter.asksBefore = this.askCount;
    this.waiters.add(waiter);
    if (this.isAsking) return;
    if (this.refusal === undefined) {
      this.ask();
      return;
    }
    const { refusal } = this;
    const nowMs = timeOn(this.store.clock);
    if (!this.dropHopeless(refusal, nowMs)) this.ask();
    else if (refusal.waitMs === 0 && this.waiters.mostUrgent === waiter) this.sleep(refusal, nowMs);
  }

  abort(waiter: Waiter, reason: unknown): void {
    const wasFirst = waiter === this.waiters.first;
    this.waiters.remove(waiter);
    waiter.reject(reason);
    // The next one may cost less.
    if (wasFirst) this.wake();
  }

  /** Asks again soon, once for any number of wake-ups. */
  wake(): void {
    this.isWoken = true;
    if (this.isAsking) return;
    this.isAsking = true;
    detached(() => this.ask());
  }

  private async ask(): Promise<void> {
    this.cancelAlarm?.();
    this.refusal = undefined;
    this.isAsking = true;
    while (this.waiters.first !== undefined && this.refusal === undefined) {
      this.isWoken = false;
      this.askCount++;
      const group = this.waiters.front(this.groupSize);
      try {
        const askedMs = timeOn(this.store.clock);
        const rulings = rulingsFor(group.map(({ entry }) => entry));
        // Memory answers at once, so a waiter that fits is charged before `acquire` returns.
        this.serve(group, Array.isArray(rulings) ? rulings : await rulings, askedMs);
      } catch (error) {
        for (const waiter of group) this.fail(waiter, error);
      }
    }
    this.isAsking = false;
    if (this.waiters.first !== undefined) return;
    this.polls.remove(this);
    this.onEmpty();
  }

  private serve(group: readonly Waiter[], rulings: readonly (Ruling | Error)[], askedMs: number): void {
    this.groupSize = Math.min(MAX_GROUP_SIZE, 2 * rulings.length);
    for (const [index, ruling] of rulings.entries()) {
      const waiter = group[index];
      if (!('by' in ruling)) {
        this.fail(waiter, ruling);
        continue;
      }
      const decision = decisionIn(ruling);
      checkRuling(ruling);
      if (decision.allowed) this.admit(waiter, new HeldPermit(decision, [[waiter.entry]], ruling));
      else if (decision.reason === 'too-large') this.end(waiter, decision);
      else if (waiter.isWaiting) this.hold(waiter, refusalOf(decision, ruling, askedMs));
    }
  }

  private admit(waiter: Waiter, permit: HeldPermit): void {
    this.refusalCount = 0;
    if (waiter.isWaiting) this.end(waiter, permit);
    // It was aborted while the store was deciding. Only a broken clock can fail this, and the next call reports that.
    else permit.refund().catch(() => {});
  }

  /** Puts the line to sleep behind a refused waiter, unless that one must leave. */
  private hold(first: Waiter, refusal: Refusal): void {
    const nowMs = timeOn(this.store.clock);
    if (this.isWoken && refusal.decision.reason !== 'unavailable') {
      // The refusal may be stale, so the line asks again; but not for those whose time is up.
      for (let late = this.waiters.mostUrgent; late && late.deadlineMs < nowMs; late = this.waiters.mostUrgent) {
        if (this.isNew(late)) break;
        this.end(late, refusal.decision);
      }
      return;
    }
    // A refusal holds for the next waiter too only if that asks for the same.
    for (let waiter: Waiter | undefined = first; isTooLate(waiter, refusal, 0, nowMs); ) {
      this.end(waiter, refusal.decision);
      waiter = this.waiters.first;
      if (waiter === undefined || this.isNew(waiter) || !isAlike(waiter.entry, first.entry)) return;
    }
    if (!this.dropHopeless(refusal, nowMs)) return;
    this.refusal = refusal;
    this.refusalCount++;
    this.heldAtMs = nowMs;
    this.sleep(refusal, nowMs);
  }

  /** Whether it came after the store was last asked. Much may have changed since, so that answer cannot reject it. */
  private isNew(waiter: Waiter): boolean {
    return waiter.asksBefore === this.askCount;
  }

  /** Ends the wait of those behind the first who cannot be served in time. False if that takes a newer answer. */
  private dropHopeless(refusal: Refusal, nowMs: number): boolean {
    const { waiters } = this;
    const waitMs = Math.max(0, refusal.atMs + refusal.waitMs - nowMs);
    let isSettled = true;
    for (let waiter = waiters.firstUncounted; waiter; waiter = waiters.firstUncounted) {
      const { core, call } = waiter.entry;
      const plan = planInForce(refusal.stored, call.plan);
      // Without the store, the key may have stored limits that nobody here knows.
      const spanMs = waiters.count(waiter, plan);
      if (waiter === waiters.first || refusal.decision.degraded || !refusal.isPlanLasting) continue;
      if (spanMs < Infinity && !isTooLate(waiter, refusal, spanMs, nowMs)) continue;
      if (this.isNew(waiter)) {
        waiters.uncount(waiter, plan);
        isSettled = false;
        break;
      }
      const { clock } = core.config.store;
      if (spanMs === Infinity)
        this.end(waiter, decisionOf(core.name, call, assumedOutcome(plan, TOO_LARGE, clock), false));
      else this.end(waiter, withWait(refusal.decision, waitMs + spanMs || refusal.decision.retryAfterMs));
    }
    for (let waiter = waiters.mostUrgent; waiter && isTooLate(waiter, refusal, 0, nowMs); waiter = waiters.mostUrgent) {
      if (this.isNew(waiter)) return false;
      // The next one may cost less.
      if (waiter === waiters.first) isSettled = false;
      this.end(waiter, refusal.decision);
    }
    return isSettled;
  }

  private sleep(refusal: Refusal, nowMs: number): void {
    const { atMs, waitMs, decision } = refusal;
    const dueMs = (waitMs > 0 ? atMs + waitMs : (this.waiters.mostUrgent?.deadlineMs ?? Infinity)) - nowMs;
    // Less the time asleep so far, so that newcomers cannot keep putting the next ask off.
    const pauseMs = this.pauseMsAfter(refusal) - Math.max(0, nowMs - this.heldAtMs);
    this.cancelAlarm?.();
    if (dueMs <= 0 || pauseMs <= 0) {
      this.refusal = undefined;
      if (!this.isAsking) this.wake();
      return;
    }
    // A store comes back in real time, whatever clock it has.
    const clock = decision.reason === 'unavailable' ? undefined : this.store.clock;
    const ring = (): void => {
      if (!this.isAsking) this.ask();
    };
    this.cancelAlarm =
      dueMs <= pauseMs ? setAlarm(clock, dueMs, true, ring) : this.polls.schedule(clock, pauseMs, ring);
  }

  /** The longest that a refusal may be trusted. */
  private pauseMsAfter({ waitMs, isPolled, decision }: Refusal): number {
    // A refusal made without the store says nothing of what the store will say once it is back.
    if (decision.degraded || (isPolled && waitMs === 0)) return this.polls.pauseMs(this.refusalCount - 1);
    return this.store.isShared ? MAX_PAUSE_MS : Infinity;
  }

  private end(waiter: Waiter, decision: Decision): void {
    if (!waiter.isWaiting) return;
    this.waiters.remove(waiter);
    waiter.resolve(decision);
  }

  private fail(waiter: Waiter, error: unknown): void {
    if (!waiter.isWaiting) return;
    this.waiters.remove(waiter);
    waiter.reject(error);
  }
}

function isTooLate({ deadlineMs }: Waiter, { atMs, waitMs }: Refusal, spanMs: number, nowMs: number): boolean {
  return atMs + waitMs + spanMs > deadlineMs || (waitMs === 0 && deadlineMs <= nowMs);
}

function isAlike({ call: a }: UserEntry, { call: b }: UserEntry): boolean {
  return (
    (a.plan === b.plan || a.plan.text === b.plan.text) && isSameCost(a.cost, b.cost) && a.isPartial === b.isPartial
  );
}
