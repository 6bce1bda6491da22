import type { Call } from '../../rules/call.ts';
import { costTo, needOf } from '../../rules/cost.ts';
import { planInForce } from '../../rules/limits.ts';
import { isSamePlan, isTooLarge } from './alike.ts';
import type { Line } from './line.ts';

/** After this, other callers may well have taken what an answer said was left. */
const ANSWER_LIFE_MS = 1000;

/**
 * What one attempt asks of one key. Calls on several keys are decided apart, so a cheap one must not travel behind a
 * dear one that may be refused: it would pass out of turn.
 */
export class Load {
  count = 0;
  /** The last call that the key may have no room for. */
  private doubtful: Call | undefined = undefined;
  private spent: Map<string, number> | undefined = undefined;

  mayBeFollowedBy(call: Call): boolean {
    return this.doubtful === undefined || isNoCheaper(call, this.doubtful);
  }

  weigh(call: Call, { lastAnswer }: Line, nowMs: number): void {
    const isKnown = lastAnswer !== undefined && nowMs - lastAnswer.askedMs <= ANSWER_LIFE_MS;
    // It will be rejected, so nobody can pass it out of turn.
    if (isKnown && isTooLarge(call, planInForce(lastAnswer.outcome.stored, call.plan))) return;
    if (!isKnown || this.doubtful !== undefined) {
      this.doubtful = call;
      return;
    }
    const { stored, plan, gauges } = lastAnswer.outcome;
    this.spent ??= new Map(plan.meters.map(({ id }, index) => [id, gauges[index].used]));
    for (const meter of planInForce(stored, call.plan).meters) {
      const used = this.spent.get(meter.id) ?? Infinity;
      if (used + needOf(meter, call) > meter.limit) this.doubtful = call;
      this.spent.set(meter.id, used + costTo(meter, call.cost));
    }
  }
}

/** Whether a key that refuses `earlier` must refuse `call` too. */
function isNoCheaper(call: Call, earlier: Call): boolean {
  if (!isSamePlan(call.plan, earlier.plan)) return false;
  if (call.isPartial || call.headroom < earlier.headroom || call.cost.units < earlier.cost.units) return false;
  return call.plan.meters.every((meter, index) => needOf(meter, call) >= needOf(earlier.plan.meters[index], earlier));
}
