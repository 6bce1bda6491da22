// The one interface by which limiters know stores. It is not public.
import type { Gauge, Meter } from '../algorithms/meter.ts';
import type { Plan } from '../algorithms/plan.ts';
import type { Clock, HistoryEntry, Store } from './types.ts';

export type MaybePromise<T> = T | Promise<T>;

/** A time this far behind a record's own counts as the record's time. Further back, the record is clamped. */
export const MAX_SKEW_MS = 2000;

// What a call does if it passes. These numbers, and the verdicts', are shared with the Lua script.
export const PEEK = 0;
export const CONSUME = 1;
/** Consumes, and reports where each charge went. */
export const HOLD = 2;

// Verdicts. Where several apply, the highest is given.
export const ALLOWED = 0;
export const LIMITED = 1;
export const BLOCKED = 2;
export const TOO_LARGE = 3;
/** The limits in force hold a concurrency limit, and the call takes no permit. */
export const NEEDS_PERMIT = 4;

/** What is asked for a key. */
export interface Call {
  /** Applies unless the key has stored limits. */
  readonly plan: Plan;
  readonly mode: number;
  /** The cost to each limit that `costs` leaves out. */
  readonly cost: number;
  /** Costs by limit name. */
  readonly costs: ReadonlyMap<string, number> | undefined;
  /** Costs by meter id, which win while `plan` applies. Only calls merged from several have them. */
  readonly planCosts: ReadonlyMap<string, number> | undefined;
  readonly isPartial: boolean;
  readonly isShadow: boolean;
  readonly blockForMs: number;
  readonly label: string | undefined;
}

export interface Entry {
  readonly table: Table;
  readonly key: string;
  readonly call: Call;
}

/** What a store made of a call. */
export interface Outcome {
  /** The limits that were in force. */
  plan: Plan;
  /** How much longer they are: `Infinity` but for stored limits with a `ttl`. Only `decideInTurn` need say. */
  planLifeMs: number;
  verdict: number;
  /** How much of the call's `cost` was charged. */
  granted: number;
  blockedMs: number;
  /** One for each of the plan's meters, after any charge. */
  gauges: Gauge[];
  /** How long ago this was true: above 0 only for a refusal repeated from the deny cache. */
  ageMs: number;
}

/** A correction to what a `HOLD` call was charged. */
export interface Adjustment {
  readonly charged: Outcome;
  /** For each meter, more to charge or less. For a concurrency limit, 1 renews the place and -1 frees it. */
  readonly changes: readonly number[];
  readonly liftsBlock: boolean;
  readonly label: string | undefined;
}

/** The records of one limiter name. A store that cannot answer rejects with `STORE_ERROR`. */
export interface Table {
  /** Only in memory. The outcome is reused by the next call. */
  decideNow?(key: string, call: Call): Outcome;
  /**
   * Only in memory: `decideNow` made lean for the commonest call, one unit of one limit that passes on a known key.
   * In any other case it changes nothing and gives nothing. The gauge is reused by the next call.
   */
  spendOne?(key: string, meter: Meter): Gauge | undefined;
  /** Decides calls in order, and stops after the first refusal. */
  decideInTurn(key: string, calls: readonly Call[]): MaybePromise<Outcome[]>;
  adjust(key: string, adjustment: Adjustment): MaybePromise<void>;
  reset(key: string): MaybePromise<void>;
  block(key: string, durationMs: number): MaybePromise<void>;
  unblock(key: string): MaybePromise<void>;
  /** No plan clears them. */
  setLimits(key: string, plan: Plan | undefined, ttlMs: number): MaybePromise<void>;
  getLimits(key: string): MaybePromise<Plan | undefined>;
  /** `undefined` if the limits in force have no log. */
  history(key: string, plan: Plan, max: number, offset: number): MaybePromise<HistoryEntry[] | undefined>;
}

export interface Backend extends Store {
  readonly clock: Clock | undefined;
  /** How many processes share the store, for dividing limits in an outage. */
  readonly instances: number;
  /** Whether any part of the store is known to be down. */
  readonly isDown: boolean;
  /** A table with no name is shared with nobody. */
  table(name: string | undefined): Table;
  /**
   * Charges every entry or none. Shadow entries come last and refuse only themselves, and no two others have the same
   * record. An entry that was never reached, on Cluster or behind the deny cache, has no outcome.
   */
  decide(entries: readonly Entry[]): MaybePromise<(Outcome | undefined)[]>;
}

/** What a call costs one of the limits in force. */
export function costTo(meter: Meter, call: Call, plan: Plan): number {
  if (meter.isConcurrency) return 1;
  if (call.costs === undefined) return call.cost;
  return (plan === call.plan ? call.planCosts?.get(meter.id) : undefined) ?? call.costs.get(meter.name) ?? call.cost;
}

/** What must fit in a limit for the call to pass. */
export function needOf(meter: Meter, call: Call, plan: Plan): number {
  const cost = costTo(meter, call, plan);
  return call.isPartial && cost > 1 ? 1 : cost;
}

/** What a limit is charged by a call that passes. */
export function chargeTo(meter: Meter, call: Call, outcome: Outcome): number {
  return call.isPartial && !meter.isConcurrency ? outcome.granted : costTo(meter, call, outcome.plan);
}

/** How long the rate limits keep a refused call waiting. A concurrency place may come free at any moment. */
export function knownWaitMs(call: Call, { plan, gauges }: Outcome): number {
  let waitMs = 0;
  plan.meters.forEach((meter, index) => {
    if (!meter.isConcurrency) waitMs = Math.max(waitMs, meter.waitMs(gauges[index], needOf(meter, call, plan)));
  });
  return waitMs;
}

/** Takes back all that a `HOLD` call was charged. */
export function refundOf(call: Call, charged: Outcome, liftsBlock: boolean): Adjustment {
  const changes = charged.plan.meters.map((meter) => -chargeTo(meter, call, charged));
  return { charged, changes, liftsBlock, label: undefined };
}

export function newOutcome(plan: Plan, verdict: number, gauges: Gauge[]): Outcome {
  return { plan, planLifeMs: Infinity, verdict, granted: 0, blockedMs: 0, gauges, ageMs: 0 };
}
