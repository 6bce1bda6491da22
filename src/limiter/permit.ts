import type { Decision, LimitStatus, Reason } from '../decision.ts';
import { HeadgateError } from '../errors.ts';
import { ALLOWED } from '../stores/backend.ts';
import { hasLimitNamed, readCost, type UserCall } from './call.ts';
import type { Part, Ruling } from './core.ts';
import { Holding } from './holding.ts';
import { mergeCalls } from './merge.ts';
import type { Cost, Permit } from './types.ts';

// Compilers fall back on this registered symbol where a runtime has no `await using` of its own.
const ASYNC_DISPOSE: typeof Symbol.asyncDispose = Symbol.asyncDispose ?? Symbol.for('Symbol.asyncDispose');

export class HeldPermit implements Permit {
  declare readonly allowed: boolean;
  declare readonly reason?: Reason;
  declare readonly granted: number;
  declare readonly retryAfterMs: number;
  declare readonly limit: number;
  declare readonly remaining: number;
  declare readonly resetAfterMs: number;
  declare readonly degraded: boolean;
  declare [Symbol.asyncDispose]: () => Promise<void>;
  // Private to the language, so that logging a permit shows no key.
  readonly #decision: Decision;
  readonly #groups: readonly (readonly Part[])[];
  /** For each group of entries, what it was charged, if it was. */
  readonly #holdings: readonly (Holding | undefined)[];
  #isSettled = false;

  constructor(decision: Decision, groups: readonly (readonly Part[])[], { parts, outcomes, by }: Ruling) {
    this.allowed = decision.allowed;
    this.granted = decision.granted;
    this.retryAfterMs = decision.retryAfterMs;
    this.limit = decision.limit;
    this.remaining = decision.remaining;
    this.resetAfterMs = decision.resetAfterMs;
    this.degraded = decision.degraded;
    if (decision.reason !== undefined) this.reason = decision.reason;
    this.#decision = decision;
    this.#groups = groups;
    const isCharged = decision.allowed && by !== 'nobody';
    this.#holdings = outcomes.map((outcome, index) =>
      isCharged && outcome?.verdict === ALLOWED ? new Holding(parts[index], outcome) : undefined,
    );
  }

  get limits(): readonly LimitStatus[] {
    return #decision in this ? this.#decision.limits : [];
  }

  toJSON(): Decision {
    return { ...this, limits: this.limits };
  }

  async settle(cost: Cost): Promise<void> {
    if (!this.allowed) return;
    const realCallOf = this.#readRealCost(cost);
    await this.#once((holding, group) => {
      const real = group.map(({ call }) => realCallOf(call));
      return holding.settle(mergeCalls(real));
    });
  }

  refund(): Promise<void> {
    return this.#once((holding) => holding.refund());
  }

  async release(): Promise<void> {
    await Promise.all(this.#holdings.map((holding) => holding?.release()));
  }

  async #once(correct: (holding: Holding, group: readonly Part[]) => Promise<void>): Promise<void> {
    if (this.#isSettled) return;
    this.#isSettled = true;
    await Promise.all(this.#holdings.map((holding, index) => holding && correct(holding, this.#groups[index])));
  }

  /**
   * Gives the function that turns an entry's call into what it really cost. The cost applies to the entries that gave
   * one in the same form or, if none did, to those that gave none.
   */
  #readRealCost(cost: unknown): (call: UserCall) => UserCall {
    const entries = this.#groups.flat();
    const real = readCost(
      cost,
      (name) =>
        entries.some(({ core, call }) => hasLimitNamed(core.config, call.plan, name)) ||
        this.limits.some((status) => status.name === name),
    );
    const forms = entries.map(({ call }) => typeof call.givenCost);
    const form = forms.includes(typeof real) ? typeof real : 'undefined';
    if (!forms.includes(form)) {
      const advice =
        typeof real === 'number' ? 'by name. Write settle({ tokens: 500 })' : 'a number. Write settle(500)';
      throw new HeadgateError('INVALID_ARGUMENT', `settle takes the form that the cost had, which was ${advice}.`);
    }
    return (call) => {
      if (typeof call.givenCost !== form) return call;
      if (typeof real === 'number') return { ...call, cost: real };
      return { ...call, costs: new Map([...(call.costs ?? []), ...real]) };
    };
  }
}

HeldPermit.prototype[ASYNC_DISPOSE] = HeldPermit.prototype.release;
