// Works out a decision's figures from what the store read.

import { Gauge, type Meter, UNKNOWN_WAIT_MS } from '../algorithms/meter.ts';
import type { Plan } from '../algorithms/plan.ts';
import type { Decision, LimitStatus, Reason } from '../decision.ts';
import type { Period } from '../limits/calendar.ts';
import {
  ALLOWED,
  BLOCKED,
  type Call,
  isMistake,
  LIMITED,
  NEEDS_PERMIT,
  newOutcome,
  type Outcome,
  TOO_LARGE,
  UNAVAILABLE,
} from '../rules/call.ts';
import { costTo, needOf } from '../rules/cost.ts';
import { timeOn } from '../stores/clock.ts';
import type { Clock } from '../stores/types.ts';
import { needsPermitError, tooManyLimitsError } from './call.ts';

const REASONS = new Map<number, Reason>([
  [UNAVAILABLE, 'unavailable'],
  [LIMITED, 'limited'],
  [BLOCKED, 'blocked'],
  [TOO_LARGE, 'too-large'],
]);

export const reasonFor = (verdict: number): Reason | undefined => REASONS.get(verdict);

/** A decision without its list of limits. */
type Figures = Omit<Decision, 'limits' | 'reason'> & { readonly reason?: Reason | undefined };

class PlainDecision implements Decision {
  declare readonly allowed: boolean;
  declare readonly reason?: Reason;
  declare readonly granted: number;
  declare readonly retryAfterMs: number;
  declare readonly limit: number;
  declare readonly remaining: number;
  declare readonly resetAfterMs: number;
  declare readonly degraded: boolean;
  /** The statuses, or the one limit from which they can be built. */
  #limits: readonly LimitStatus[] | Meter;
  readonly #limiter: string;

  constructor(figures: Figures, limits: readonly LimitStatus[] | Meter, limiter = '') {
    this.allowed = figures.allowed;
    this.granted = figures.granted;
    this.retryAfterMs = figures.retryAfterMs;
    this.limit = figures.limit;
    this.remaining = figures.remaining;
    this.resetAfterMs = figures.resetAfterMs;
    this.degraded = figures.degraded;
    if (figures.reason !== undefined) this.reason = figures.reason;
    this.#limits = limits;
    this.#limiter = limiter;
  }

  get limits(): readonly LimitStatus[] {
    // A test runner's diff reads this from a clone, which has no private fields.
    if (!(#limits in this)) return [];
    if (!Array.isArray(this.#limits)) {
      const { limit, remaining, resetAfterMs } = this;
      this.#limits = [statusOf(this.#limiter, this.#limits as Meter, limit - remaining, remaining, 0, resetAfterMs)];
    }
    return this.#limits;
  }

  toJSON(): Decision {
    return { ...this, limits: this.limits };
  }
}

function statusOf(
  limiter: string,
  { name, limit, perMs }: Meter,
  used: number,
  remaining: number,
  retryAfterMs: number,
  resetAfterMs: number,
): LimitStatus {
  return { limiter, name, limit, perMs, used, remaining, retryAfterMs, resetAfterMs };
}

function inPeriod(status: LimitStatus, period: Period | undefined): LimitStatus {
  const { startMs: periodStart, endMs: periodEnd } = period as Period;
  const { limiter, name, limit, used, remaining, retryAfterMs, resetAfterMs } = status;
  const perMs = periodEnd - periodStart;
  // Spelled out, since a spread that adds fields takes longer than the rest of a call.
  return { limiter, name, limit, perMs, used, remaining, retryAfterMs, resetAfterMs, periodStart, periodEnd };
}

/** A decision with another wait. */
export function withWait(decision: Decision, waitMs: number): Decision {
  return new PlainDecision({ ...decision, retryAfterMs: waitMs }, decision.limits);
}

/** An outcome that no store gave, with nothing known to be used. */
export function assumedOutcome(plan: Plan, verdict: number, clock: Clock | undefined): Outcome {
  const gauges = plan.meters.map(({ calendar }) => {
    const gauge = new Gauge();
    gauge.period = calendar?.periodAt(timeOn(clock));
    return gauge;
  });
  return newOutcome(plan, verdict, gauges);
}

/** The decision on a call to one limiter. */
export function decisionOf(limiter: string, call: Call, outcome: Outcome, degraded: boolean): Decision {
  const { meters } = outcome.plan;
  if (outcome.verdict !== ALLOWED || meters.length !== 1) {
    return new DecisionBuilder().add(limiter, call, outcome).build(outcome.granted, degraded);
  }
  const gauge = outcome.gauges[0];
  return passOf(limiter, meters[0], gauge, meters[0].resetAfterMs(gauge), outcome.granted, degraded);
}

/** For a call that passed its one limit. That binds and has no wait, so its status is not built until it is asked for. */
export function passOf(
  limiter: string,
  meter: Meter,
  { used, period }: Gauge,
  resetAfterMs: number,
  granted: number,
  degraded: boolean,
): Decision {
  const { limit } = meter;
  const figures = { allowed: true, granted, retryAfterMs: 0, limit, remaining: limit - used, resetAfterMs, degraded };
  if (meter.calendar === undefined) return new PlainDecision(figures, meter, limiter);
  return new PlainDecision(figures, [inPeriod(statusOf(limiter, meter, used, limit - used, 0, resetAfterMs), period)]);
}

/** Gathers the outcomes of a decision's entries, and finds the limit that binds it. */
export class DecisionBuilder {
  private readonly statuses: LimitStatus[] = [];
  private verdict = ALLOWED;
  private shadowVerdict = ALLOWED;
  private waitMs = 0;
  private isBlocked = false;
  private hasEnforced = false;
  private binding: LimitStatus | undefined;
  private bindingWaitMs = 0;
  private bindingRoom = 0;

  add(limiter: string, call: Call, { plan, verdict, gauges, blockedMs, ageMs }: Outcome): this {
    if (isMistake(verdict)) throw verdict === NEEDS_PERMIT ? needsPermitError() : tooManyLimitsError();
    const blockWaitMs = verdict === UNAVAILABLE ? UNKNOWN_WAIT_MS : Math.max(0, blockedMs - ageMs);
    const isClosed = blockWaitMs > 0;
    if (call.isShadow) {
      this.shadowVerdict = Math.max(this.shadowVerdict, verdict);
    } else {
      // Shadow limits bind only where there are no others.
      if (!this.hasEnforced) {
        this.binding = undefined;
        this.isBlocked = false;
      }
      this.hasEnforced = true;
      this.verdict = Math.max(this.verdict, verdict);
      this.waitMs = Math.max(this.waitMs, blockWaitMs);
      this.isBlocked ||= isClosed;
    }
    for (let index = 0; index < plan.meters.length; index++) {
      const meter = plan.meters[index];
      const gauge = gauges[index];
      const ownWaitMs = verdict > UNAVAILABLE ? Math.max(0, meter.waitMs(gauge, needOf(meter, call)) - ageMs) : 0;
      const remaining = isClosed ? 0 : Math.max(0, meter.limit - gauge.used);
      const resetAfterMs = Math.max(0, meter.resetAfterMs(gauge) - ageMs);
      let status = statusOf(limiter, meter, gauge.used, remaining, Math.max(ownWaitMs, blockWaitMs), resetAfterMs);
      if (meter.calendar !== undefined) status = inPeriod(status, gauge.period);
      this.statuses.push(status);
      if (!call.isShadow) this.waitMs = Math.max(this.waitMs, ownWaitMs);
      else if (this.hasEnforced) continue;
      this.consider(status, ownWaitMs, remaining / Math.max(1, costTo(meter, call.cost)));
    }
    if (!this.hasEnforced) this.isBlocked = isClosed && plan.meters.length === 0;
    return this;
  }

  build(granted: number, degraded: boolean): Decision {
    const { binding } = this;
    const figures = {
      allowed: this.verdict === ALLOWED,
      reason: reasonFor(this.verdict || this.shadowVerdict),
      granted,
      retryAfterMs: this.waitMs,
      limit: binding?.limit ?? Infinity,
      remaining: this.isBlocked ? 0 : (binding?.remaining ?? Infinity),
      resetAfterMs: binding?.resetAfterMs ?? 0,
      degraded,
    };
    return new PlainDecision(figures, this.statuses);
  }

  private consider(status: LimitStatus, ownWaitMs: number, room: number): void {
    const { binding } = this;
    if (binding !== undefined) {
      const order =
        compare(status.retryAfterMs, binding.retryAfterMs) ||
        compare(ownWaitMs, this.bindingWaitMs) ||
        compare(this.bindingRoom, room) ||
        compare(status.resetAfterMs, binding.resetAfterMs);
      if (order <= 0) return;
    }
    this.binding = status;
    this.bindingWaitMs = ownWaitMs;
    this.bindingRoom = room;
  }
}

// Subtracting would give NaN for two endless waits.
const compare = (a: number, b: number): number => (a > b ? 1 : a < b ? -1 : 0);
