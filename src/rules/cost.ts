// What a call costs each limit.

import type { Meter } from '../algorithms/meter.ts';
import type { Plan } from '../algorithms/plan.ts';
import type { Call, Outcome } from './call.ts';

export interface Cost {
  /** To each limit that `byLimit` leaves out. */
  readonly units: number;
  /** To every limit of a name, or to one limit of the call's own plan. */
  readonly byLimit: ReadonlyMap<string | Meter, number> | undefined;
}

/** The cost of a call that gave none. */
export const DEFAULT_COST: Cost = { units: 1, byLimit: undefined };

/** Whether two costs are known to be equal. Those by limit are not compared. */
export function isSameCost(a: Cost, b: Cost): boolean {
  return a === b || (a.units === b.units && a.byLimit === undefined && b.byLimit === undefined);
}

export function costTo(meter: Meter, { units, byLimit }: Cost): number {
  if (meter.isConcurrency) return 1;
  return byLimit === undefined ? units : (byLimit.get(meter) ?? byLimit.get(meter.name) ?? units);
}

/** The least that the call takes from a limit. */
export function leastCostTo(meter: Meter, call: Call): number {
  const cost = costTo(meter, call.cost);
  return call.isPartial && cost > 1 ? 1 : cost;
}

/** The units of a limit that the call must leave: its headroom of them, rounded down. */
export function reserveOf({ limit }: Meter, { headroom }: Call): number {
  if (headroom === 0) return 0;
  // 0.29 * 100 falls short of 29, but 29 / 100 is 0.29, so division has the last word.
  const units = Math.round(limit * headroom);
  return units / limit > headroom ? units - 1 : units;
}

/** What must fit in a limit for the call to pass. */
export function needOf(meter: Meter, call: Call): number {
  return leastCostTo(meter, call) + reserveOf(meter, call);
}

/** What a limit is charged by a call that passes. */
export function chargeTo(meter: Meter, call: Call, outcome: Outcome): number {
  return call.isPartial && !meter.isConcurrency ? outcome.granted : costTo(meter, call.cost);
}

/**
 * The cost of several calls on one record. Each limit of `plan` is charged by the calls that have it, and a stored
 * limit by all of them.
 */
export function sumOfCosts(calls: readonly Pick<Call, 'plan' | 'cost'>[], plan: Plan): Cost {
  const sum = (amountOf: (cost: Cost) => number): number =>
    calls.reduce((total, { cost }) => total + amountOf(cost), 0);
  const byLimit = new Map<string | Meter, number>();
  for (const name of calls.flatMap(({ cost }) => [...(cost.byLimit?.keys() ?? [])])) {
    if (typeof name !== 'string' || byLimit.has(name)) continue;
    byLimit.set(
      name,
      sum((cost) => cost.byLimit?.get(name) ?? cost.units),
    );
  }
  const byId = new Map<string, number>();
  for (const call of calls) {
    for (const meter of call.plan.meters) byId.set(meter.id, (byId.get(meter.id) ?? 0) + costTo(meter, call.cost));
  }
  for (const meter of plan.meters) byLimit.set(meter, byId.get(meter.id) ?? 0);
  return { units: sum(({ units }) => units), byLimit };
}
