import type { Meter } from '../../algorithms/meter.ts';
import type { Plan } from '../../algorithms/plan.ts';
import type { Call } from '../../rules/call.ts';
import { leastCostTo, needOf, reserveOf } from '../../rules/cost.ts';

const meterTexts = new WeakMap<Meter, string>();

/** The same for equal limits, however each was written and whichever call or limiter brought it. */
function textOf(meter: Meter): string {
  let text = meterTexts.get(meter);
  if (text === undefined) {
    text = JSON.stringify(meter);
    meterTexts.set(meter, text);
  }
  return text;
}

/** What some calls with one headroom will take from each limit. */
export class Tally {
  private readonly units = new Map<string, number>();

  /** The least time in which they and then this call can all pass. `Infinity` if it can never fit. */
  spanMsWith(call: Call, plan: Plan): number {
    let spanMs = 0;
    for (const meter of plan.meters) {
      if (needOf(meter, call) > meter.limit) return Infinity;
      if (meter.limit === 0) continue;
      const units = (this.units.get(textOf(meter)) ?? 0) + leastCostTo(meter, call);
      spanMs = Math.max(spanMs, meter.shortestSpanMs(units, meter.limit - reserveOf(meter, call)));
    }
    return spanMs;
  }

  count(call: Call, plan: Plan, sign: 1 | -1): void {
    for (const meter of plan.meters) {
      const text = textOf(meter);
      // A cost that can never fit must not make the sum inexact.
      const units = (this.units.get(text) ?? 0) + sign * Math.min(meter.limit, leastCostTo(meter, call));
      if (units > 0) this.units.set(text, units);
      else this.units.delete(text);
    }
  }
}
