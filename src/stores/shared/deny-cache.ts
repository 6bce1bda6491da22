import { Gauge, Mechanism } from '../../algorithms/meter.ts';
import { ALLOWED, BLOCKED, type Call, isMistake, LIMITED, type Outcome, PEEK, TOO_LARGE } from '../../rules/call.ts';
import { needOf } from '../../rules/cost.ts';
import { planInForce } from '../../rules/limits.ts';
import { knownWaitMs } from '../../rules/verdict.ts';
import type { Entry } from '../backend.ts';
import { timeOn } from '../clock.ts';
import type { Clock } from '../types.ts';

const MAX_AGE_MS = 1000;
const MAX_KEYS = 10_000;

interface Refusal {
  readonly call: Call;
  readonly outcome: Outcome;
  readonly askedMs: number;
  readonly untilMs: number;
}

/** Repeats recent refusals by record, so that a flood does not reach the store. */
export class DenyCache {
  // Two generations bound the size with no bookkeeping: when the newer is half of it, the older is dropped.
  private newer = new Map<string, Refusal>();
  private older = new Map<string, Refusal>();

  /** Repeats a refusal of any of the entries, or else has the store `decide` them. `keys` name their records. */
  async decide(
    keys: readonly string[],
    entries: readonly Entry[],
    clock: Clock | undefined,
    decide: (entries: readonly Entry[]) => Promise<Outcome[]>,
  ): Promise<(Outcome | undefined)[]> {
    const askedMs = timeOn(clock);
    const recalled = entries.map(({ call }, index) => this.recall(keys[index], call, askedMs));
    if (recalled.some((outcome) => outcome !== undefined)) return recalled;
    // In a callback, so that it comes before the `forget` of any change that was sent after these calls.
    return decide(entries).then((outcomes) => {
      for (const [index, outcome] of outcomes.entries()) this.note(keys[index], entries[index].call, outcome, askedMs);
      return outcomes;
    });
  }

  /** Runs `change`, which may end the reason for a refusal on the record. */
  async change<Result>(key: string, change: () => Promise<Result>): Promise<Result> {
    this.forget(key);
    try {
      return await change();
    } finally {
      // Again, since a refusal that was already on its way may have been noted meanwhile.
      this.forget(key);
    }
  }

  private recall(key: string, call: Call, nowMs: number): Outcome | undefined {
    const refusal = this.newer.get(key) ?? this.older.get(key);
    if (refusal === undefined || nowMs >= refusal.untilMs || nowMs < refusal.askedMs) return undefined;
    if (!covers(refusal, call)) return undefined;
    const { outcome } = refusal;
    const ageMs = nowMs - refusal.askedMs;
    // The refusal that began a block is `limited`, and those during it are `blocked`.
    const verdict = Math.max(outcome.verdict, outcome.blockedMs > ageMs ? BLOCKED : LIMITED);
    // Limits given with a call are a new plan each time, and costs are looked up by the call's own.
    const plan = planInForce(outcome.stored, call.plan);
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

  private note(key: string, call: Call, outcome: Outcome, askedMs: number): void {
    if (call.mode === PEEK || call.isShadow) return;
    const { verdict, blockedMs, planLifeMs } = outcome;
    if (verdict === ALLOWED) this.forget(key);
    if (verdict === ALLOWED || isMistake(verdict) || call.headroom > 0) return;
    // After a block shorter than the wait, the next refusal must reach the store to begin another.
    const waitMs = call.blockForMs > 0 && blockedMs > 0 ? blockedMs : Math.max(blockedMs, knownWaitMs(call, outcome));
    if (this.newer.size >= MAX_KEYS / 2) [this.older, this.newer] = [this.newer, new Map()];
    // When stored limits end, others apply.
    this.newer.set(key, { call, outcome, askedMs, untilMs: askedMs + Math.min(waitMs, planLifeMs, MAX_AGE_MS) });
  }

  forget(key: string): void {
    this.newer.delete(key);
    this.older.delete(key);
  }
}

/** Whether the store would refuse `call` for the reason that it refused the earlier one. */
function covers({ call: earlier, outcome: { plan, stored, verdict } }: Refusal, call: Call): boolean {
  if (call.mode !== earlier.mode || call.blockForMs !== earlier.blockForMs || call.isShadow) return false;
  if (call.plan !== earlier.plan && call.plan.text !== earlier.plan.text) return false;
  const { meters } = planInForce(stored, call.plan);
  return plan.meters.every((meter, index) => {
    const need = needOf(meters[index], call);
    return need >= needOf(meter, earlier) && (need <= meter.limit || verdict === TOO_LARGE);
  });
}
