import type { Decision, LimitStatus, Reason } from '../decision.ts';
import { HeadgateError } from '../errors.ts';
import { ALLOWED, type Outcome } from '../rules/call.ts';
import { type Cost, DEFAULT_COST } from '../rules/cost.ts';
import { hasLimitNamed, readCost, type UserCall } from './call.ts';
import { Charge } from './charge.ts';
import type { Ruling, UserEntry } from './core.ts';
import { reasonFor } from './figures.ts';
import { checkRealCost } from './mistakes.ts';
import type { Permit, Cost as WrittenCost } from './types.ts';

// Compilers fall back on this registered symbol where a runtime has no `await using` of its own.
const ASYNC_DISPOSE: typeof Symbol.asyncDispose = Symbol.asyncDispose ?? Symbol.for('Symbol.asyncDispose');

const hasPlace = (outcome: Outcome | undefined): boolean => outcome?.plan.hasConcurrency === true;

const formOf = (cost: Cost): string => (cost === DEFAULT_COST ? 'none' : cost.byLimit ? 'names' : 'number');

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
  readonly #groups: readonly (readonly UserEntry[])[];
  readonly #ruling: Ruling;
  /** For each group of entries, what it was charged, if it was. Most permits are never corrected, so it is made late. */
  #charges: readonly (Charge | undefined)[] | undefined;
  #isSettled = false;

  constructor(decision: Decision, groups: readonly (readonly UserEntry[])[], ruling: Ruling) {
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
    this.#ruling = ruling;
    // A place must be renewed from now on.
    if (ruling.outcomes.some(hasPlace)) this.#chargesMade();
  }

  /** What the limiter of this name said of its own entry: nothing, if that alone would have passed. */
  static reasonOf(permit: HeldPermit, name: string): Reason | undefined {
    const outcome = permit.#ruling.outcomes[permit.#groups.findIndex(([{ core }]) => core.name === name)];
    return outcome && reasonFor(outcome.verdict);
  }

  /** Refunds the entries of the limiters with these names, and releases the others. */
  static refundOnly(permit: HeldPermit, names: ReadonlySet<string>): Promise<void> {
    return permit.#once((charge, [{ core }]) => (names.has(core.name) ? charge.refund() : charge.release()));
  }

  get limits(): readonly LimitStatus[] {
    return #decision in this ? this.#decision.limits : [];
  }

  toJSON(): Decision {
    return { ...this, limits: this.limits };
  }

  async settle(cost: WrittenCost): Promise<void> {
    if (!this.allowed) return;
    const realCallOf = this.#readRealCost(cost);
    await this.#once((charge, group) => charge.settle(group.map(({ call }) => realCallOf(call))));
  }

  refund(): Promise<void> {
    return this.#once((charge) => charge.refund());
  }

  async release(): Promise<void> {
    await Promise.all(this.#chargesMade().map((charge) => charge?.release()));
  }

  #chargesMade(): readonly (Charge | undefined)[] {
    const { entries, outcomes, by } = this.#ruling;
    const isCharged = this.#decision.allowed && by !== 'nobody';
    this.#charges ??= outcomes.map((outcome, index) =>
      isCharged && outcome?.verdict === ALLOWED ? new Charge(entries[index], outcome) : undefined,
    );
    return this.#charges;
  }

  async #once(correct: (charge: Charge, group: readonly UserEntry[]) => Promise<void>): Promise<void> {
    if (this.#isSettled) return;
    this.#isSettled = true;
    await Promise.all(this.#chargesMade().map((charge, index) => charge && correct(charge, this.#groups[index])));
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
    const forms = entries.map(({ call }) => formOf(call.cost));
    const form = forms.includes(formOf(real)) ? formOf(real) : 'none';
    if (!forms.includes(form)) {
      const advice =
        real.byLimit === undefined ? 'by name. Write settle({ tokens: 500 })' : 'a number. Write settle(500)';
      throw new HeadgateError('INVALID_ARGUMENT', `settle takes the form that the cost had, which was ${advice}.`);
    }
    if (real.byLimit !== undefined) checkRealCost(this.#ruling, real);
    return (call) => {
      if (formOf(call.cost) !== form) return call;
      const byLimit = real.byLimit && new Map([...(call.cost.byLimit ?? []), ...real.byLimit]);
      return { ...call, cost: { units: real.units, byLimit } };
    };
  }
}

HeldPermit.prototype[ASYNC_DISPOSE] = HeldPermit.prototype.release;
