import { Gauge, Mechanism } from '../../algorithms/meter.ts';
import { ALLOWED, BLOCKED, type Call, isMistake, LIMITED, type Outcome, PEEK, TOO_LARGE } from '../../rules/call.ts';
import { needOf } from '../../rules/cost.ts';
import { knownWaitMs } from '../../rules/verdict.ts';

const MAX_AGE_MS = 1000;
const MAX_KEYS = 10_000;

interface Refusal {
  readonly call: Call;
  readonly outcome: Outcome;
  readonly askedMs: number;
  readonly untilMs: number;
}

/** Repeats recent refusals by record, so that a flood does not reach Redis. */
export class DenyCache {
  // Two generations bound the size with no bookkeeping: when the newer is half of it, the older is dropped.
  private newer = new Map<string, Refusal>();
  private older = new Map<string, Refusal>();

  recall(key: string, call: Call, nowMs: number): Outcome | undefined {
    const refusal = this.newer.get(key) ?? this.older.get(key);
    if (refusal === undefined || nowMs >= refusal.untilMs || nowMs < refusal.askedMs) return undefined;
    if (!covers(refusal, call)) return undefined;
    const { outcome } = refusal;
    const ageMs = nowMs - refusal.askedMs;
    // The refusal that began a block is `limited`, and those during it are `blocked`.
    const verdict = Math.max(outcome.verdict, outcome.blockedMs > ageMs ? BLOCKED : LIMITED);
    // Limits given with a call are a new plan each time, and costs are looked up by the call's own.
    const plan = outcome.plan === refusal.call.plan ? call.plan : outcome.plan;
    // A sliding limit's wait was measured for the earlier cost. A dearer call is sure to pass once nothing is used.
    const gauges = outcome.gauges.map((gauge, index) => {
      const meter = plan.meters[index];
      const isDearer = needOf(meter, call) > needOf(outcome.plan.meters[index], refusal.call);
      return isDearer && meter.mechanism === Mechanism.SLIDING
        ? Object.assign(new Gauge(), gauge, { extra: gauge.lifeMs })
        : gauge;
    });
    return { ...outcome, plan, gauges, verdict, ageMs };
  }

  note(key: string, call: Call, outcome: Outcome, askedMs: number): void {
    if (call.mode === PEEK || call.isShadow) return;
    const { verdict, blockedMs } = outcome;
    if (verdict === ALLOWED) this.forget(key);
    if (verdict === ALLOWED || isMistake(verdict)) return;
    // After a block shorter than the wait, the next refusal must reach Redis to begin another.
    const waitMs = call.blockForMs > 0 && blockedMs > 0 ? blockedMs : Math.max(blockedMs, knownWaitMs(call, outcome));
    if (this.newer.size >= MAX_KEYS / 2) [this.older, this.newer] = [this.newer, new Map()];
    this.newer.set(key, { call, outcome, askedMs, untilMs: askedMs + Math.min(waitMs, MAX_AGE_MS) });
  }

  forget(key: string): void {
    this.newer.delete(key);
    this.older.delete(key);
  }
}

/** Whether Redis would refuse `call` for the reason that it refused the earlier one. */
function covers({ call: earlier, outcome: { plan, verdict } }: Refusal, call: Call): boolean {
  if (call.mode !== earlier.mode || call.blockForMs !== earlier.blockForMs || call.isShadow) return false;
  if (call.plan !== earlier.plan && call.plan.text !== earlier.plan.text) return false;
  return plan.meters.every((meter, index) => {
    const need = needOf(plan === earlier.plan ? call.plan.meters[index] : meter, call);
    return need >= needOf(meter, earlier) && (need <= meter.limit || verdict === TOO_LARGE);
  });
}
