import type { Decision } from '../../decision.ts';
import { TOO_LARGE } from '../../rules/call.ts';
import { isSameCost } from '../../rules/cost.ts';
import { detached } from '../../runtime.ts';
import { setAlarm, timeOn } from '../../stores/clock.ts';
import type { Clock } from '../../stores/types.ts';
import type { Ruling, UserEntry } from '../core.ts';
import { decisionIn } from '../decide.ts';
import { assumedOutcome, decisionOf, withWait } from '../figures.ts';
import { checkRuling } from '../mistakes.ts';
import { HeldPermit } from '../permit.ts';
import { type Refusal, refusalOf, rulingsFor } from './attempt.ts';
import { type Waiter, Waiters } from './waiters.ts';

/** How often to ask about what gives no sign: a place held by another process, or a store that is down. */
const POLL_MS = 100;
const MAX_GROUP_SIZE = 256;

/** Serves one key's waiters in order. Only the front of the line asks the store, and the line has one timer. */
export class Line {
  private readonly waiters = new Waiters();
  private readonly clock: Clock | undefined;
  private readonly onEmpty: () => void;
  private refusal: Refusal | undefined;
  private cancelAlarm: (() => void) | undefined;
  private isAsking = false;
  private isWoken = false;
  /** How many to send to the store together: about twice as many as passed last time. */
  private groupSize = MAX_GROUP_SIZE;

  constructor(clock: Clock | undefined, onEmpty: () => void) {
    this.clock = clock;
    this.onEmpty = onEmpty;
  }

  join(waiter: Waiter): void {
    this.waiters.add(waiter);
    if (this.isAsking) return;
    if (this.refusal === undefined) {
      this.ask();
      return;
    }
    const { refusal } = this;
    const nowMs = timeOn(this.clock);
    this.dropHopeless(refusal, nowMs);
    if (refusal.waitMs === 0 && this.waiters.mostUrgent === waiter) this.sleep(refusal, nowMs);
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
      const group = this.waiters.front(this.groupSize);
      try {
        const askedMs = timeOn(this.clock);
        const rulings = rulingsFor(group.map(({ entry }) => entry));
        // Memory answers at once, so a waiter that fits is charged before `acquire` returns.
        this.serve(group, Array.isArray(rulings) ? rulings : await rulings, askedMs);
      } catch (error) {
        for (const waiter of group) this.fail(waiter, error);
      }
    }
    this.isAsking = false;
    if (this.waiters.first === undefined) this.onEmpty();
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
    if (waiter.isWaiting) this.end(waiter, permit);
    // It was aborted while the store was deciding. Only a broken clock can fail this, and the next call reports that.
    else permit.refund().catch(() => {});
  }

  /** Puts the line to sleep behind a refused waiter, unless that one must leave. */
  private hold(first: Waiter, refusal: Refusal): void {
    const nowMs = timeOn(this.clock);
    if (this.isWoken && refusal.decision.reason !== 'unavailable') {
      // The refusal may be stale, so the line asks again; but not for those whose time is up.
      for (let late = this.waiters.mostUrgent; late && late.deadlineMs < nowMs; late = this.waiters.mostUrgent) {
        this.end(late, refusal.decision);
      }
      return;
    }
    // A refusal holds for the next waiter too only if that asks for the same.
    for (let waiter: Waiter | undefined = first; isTooLate(waiter, refusal, 0, nowMs); ) {
      this.end(waiter, refusal.decision);
      waiter = this.waiters.first;
      if (waiter === undefined || !isAlike(waiter.entry, first.entry)) return;
    }
    this.refusal = refusal;
    this.dropHopeless(refusal, nowMs);
    this.sleep(refusal, nowMs);
  }

  /** Ends the wait of those behind the first who cannot be served in time. */
  private dropHopeless(refusal: Refusal, nowMs: number): void {
    const { waiters } = this;
    const waitMs = Math.max(0, refusal.atMs + refusal.waitMs - nowMs);
    for (let waiter = waiters.firstUncounted; waiter; waiter = waiters.firstUncounted) {
      const { core, call } = waiter.entry;
      const plan = refusal.storedPlan ?? call.plan;
      // Without the store, the key may have stored limits that nobody here knows.
      const spanMs = waiters.count(waiter, plan);
      if (waiter === waiters.first || refusal.decision.degraded || !refusal.isPlanLasting) continue;
      if (spanMs === Infinity) this.end(waiter, decisionOf(core.name, call, assumedOutcome(plan, TOO_LARGE), false));
      else if (isTooLate(waiter, refusal, spanMs, nowMs))
        this.end(waiter, withWait(refusal.decision, waitMs + spanMs || refusal.decision.retryAfterMs));
    }
    for (let waiter = waiters.mostUrgent; waiter && isTooLate(waiter, refusal, 0, nowMs); waiter = waiters.mostUrgent) {
      if (waiter === waiters.first) this.wake();
      this.end(waiter, refusal.decision);
    }
  }

  private sleep({ atMs, waitMs, isPolled, decision }: Refusal, nowMs: number): void {
    const untilDeadlineMs = (this.waiters.mostUrgent?.deadlineMs ?? Infinity) - nowMs;
    // Polls are spread out, so that processes do not keep meeting.
    const pollMs = isPolled ? Math.ceil(POLL_MS * (0.5 + Math.random() / 2)) : Infinity;
    const dueMs = waitMs > 0 ? atMs + waitMs - nowMs : Math.min(pollMs, untilDeadlineMs);
    // A refusal made without the store says nothing of what the store will say once it is back.
    const delayMs = decision.degraded ? Math.min(dueMs, POLL_MS) : dueMs;
    this.cancelAlarm?.();
    if (delayMs <= 0) {
      this.refusal = undefined;
      if (!this.isAsking) this.wake();
      return;
    }
    // A store comes back in real time, whatever clock it has.
    const clock = decision.reason === 'unavailable' ? undefined : this.clock;
    this.cancelAlarm = setAlarm(clock, delayMs, true, () => {
      if (!this.isAsking) this.ask();
    });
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
  return a.plan === b.plan && isSameCost(a.cost, b.cost) && a.isPartial === b.isPartial;
}
