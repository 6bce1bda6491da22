import type { Plan } from '../algorithms/plan.ts';
import type { Decision } from '../decision.ts';
import { detached, isRequestBound } from '../runtime.ts';
import { ALLOWED, LIMITED, needOf, type Outcome, TOO_LARGE } from '../stores/backend.ts';
import { setAlarm, timeOn } from '../stores/clock.ts';
import type { Clock } from '../stores/types.ts';
import { answerOne, assumedOutcome, withWait } from './answer.ts';
import type { Part, Ruling } from './core.ts';
import { answerOf } from './decide.ts';
import { placesHeld } from './key-state.ts';
import { noteAnswer, noteFailure, ruleByPolicy } from './outage.ts';
import { HeldPermit } from './permit.ts';
import { type Waiter, Waiters } from './waiters.ts';

/** How often to ask about what gives no sign: a place held by another process, or a store that is down. */
const POLL_MS = 100;
const MAX_GROUP_SIZE = 256;

/** Why the first waiter is asleep. */
interface Refusal {
  readonly decision: Decision;
  readonly atMs: number;
  /** Nobody passes sooner than this after `atMs`. 0 if the wait is unknown. */
  readonly waitMs: number;
  /** The limits in force, if they are not the waiter's own. */
  readonly storedPlan: Plan | undefined;
  readonly isPolled: boolean;
}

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
        const rulings = rulingsFor(group.map(({ part }) => part));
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
      const decision = answerOf(ruling);
      if (decision.allowed) this.admit(waiter, new HeldPermit(decision, [[waiter.part]], ruling));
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
    if (this.isWoken && refusal.decision.reason !== 'unavailable') return;
    const nowMs = timeOn(this.clock);
    // A refusal holds for the next waiter too only if that asks for the same.
    for (let waiter: Waiter | undefined = first; isTooLate(waiter, refusal, 0, nowMs); ) {
      this.end(waiter, refusal.decision);
      waiter = this.waiters.first;
      if (waiter === undefined || !isAlike(waiter.part, first.part)) return;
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
      const { core, call } = waiter.part;
      const plan = refusal.storedPlan ?? call.plan;
      // Without the store, the key may have stored limits that nobody here knows.
      const spanMs = waiters.count(waiter, plan);
      if (waiter === waiters.first || refusal.decision.degraded) continue;
      if (spanMs === Infinity) this.end(waiter, answerOne(core.name, call, assumedOutcome(plan, TOO_LARGE), false));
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
    const delayMs = waitMs > 0 ? atMs + waitMs - nowMs : Math.min(pollMs, untilDeadlineMs);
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

function isAlike({ call: a }: Part, { call: b }: Part): boolean {
  return a.plan === b.plan && a.cost === b.cost && a.isPartial === b.isPartial && !a.costs && !b.costs;
}

/** A ruling, or the policy's error, for each part up to the first that is refused. */
function rulingsFor(parts: readonly Part[]): (Ruling | Error)[] | Promise<(Ruling | Error)[]> {
  const [{ table, key }] = parts;
  const byStore = (outcomes: Outcome[]): Ruling[] =>
    outcomes.map((outcome, index) => {
      noteAnswer(parts[index].core);
      return { parts: [parts[index]], outcomes: [outcome], by: 'store' };
    });
  const byPolicy = (error: unknown): (Ruling | Error)[] => {
    noteFailure([...new Set(parts.map(({ core }) => core))], error);
    const rulings: (Ruling | Error)[] = [];
    for (const part of parts) {
      // With no policy given, waiting for the store is waiting out its refusals.
      const policy = part.core.config.onStoreError ?? 'deny';
      const ruling = policy === 'throw' ? (error as Error) : ruleByPolicy([part], policy, error);
      rulings.push(ruling);
      if ('by' in ruling && ruling.outcomes[0]?.verdict !== ALLOWED) break;
    }
    return rulings;
  };
  const outcomes = table.decideInTurn(
    key,
    parts.map(({ call }) => call),
  );
  return Array.isArray(outcomes) ? byStore(outcomes) : outcomes.then(byStore, byPolicy);
}

function refusalOf(decision: Decision, { parts: [{ table, key, call }], outcomes }: Ruling, atMs: number): Refusal {
  const { plan, gauges, blockedMs, verdict } = outcomes[0] as Outcome;
  let waitMs = blockedMs;
  let isPolled = verdict < LIMITED || isRequestBound;
  plan.meters.forEach((meter, index) => {
    const gauge = gauges[index];
    if (verdict < LIMITED) return;
    if (!meter.isConcurrency) waitMs = Math.max(waitMs, meter.waitMs(gauge, needOf(meter, call, plan)));
    else if (gauge.used >= meter.limit && gauge.used > placesHeld(table, key)) isPolled = true;
  });
  return { decision, atMs, waitMs, storedPlan: plan === call.plan ? undefined : plan, isPolled };
}
