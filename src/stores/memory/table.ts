import { EMPTY_AT, Gauge, type Meter } from '../../algorithms/meter.ts';
import { NO_LIMITS, type Plan } from '../../algorithms/plan.ts';
import { ownCopy } from '../../algorithms/text.ts';
import {
  type Adjustment,
  ALLOWED,
  type Call,
  LIMITED,
  MAX_SKEW_MS,
  newOutcome,
  type Outcome,
  PEEK,
  type Table,
} from '../backend.ts';
import { timeOn } from '../clock.ts';
import type { Clock, HistoryEntry } from '../types.ts';
import { KeyIndex } from './key-index.ts';
import { ABSENT, type Heap, type Page, type Ref, TIME } from './pages.ts';
import { adjust, block, charge, clamp, judge, liftPenalty, measureWaits, spendOne } from './record.ts';
import type { Space, Tenant } from './space.ts';

// What `decide` may write. A joint decision first checks every entry, and then spends on all or refuses all.
export const CHECK = 0;
export const REFUSE = 1;
export const SPEND = 2;

export const blankOutcome = (): Outcome => newOutcome(NO_LIMITS, ALLOWED, []);

/** One limiter name's records in memory. */
export class MemoryTable implements Table, Tenant {
  readonly index = new KeyIndex();
  readonly storedLimits: Tenant['storedLimits'] = new Map();
  readonly clock: Clock | undefined;
  private readonly space: Space;
  private readonly heap: Heap;
  private readonly scratch = blankOutcome();
  private readonly gauge = new Gauge();
  private lastStamp = 0;

  constructor(space: Space, clock: Clock | undefined) {
    this.space = space;
    this.heap = space.heap;
    this.clock = clock;
  }

  decideNow(key: string, call: Call): Outcome {
    return this.decide(key, call, timeOn(this.clock), SPEND, this.scratch);
  }

  spendOne(key: string, meter: Meter): Gauge | undefined {
    const ref = this.index.segmentFor(key).get(key);
    if (ref === undefined || (this.storedLimits.size > 0 && this.storedLimits.has(key))) return undefined;
    const nowMs = this.clock === undefined ? Date.now() : timeOn(this.clock);
    const page = this.heap.pageOf(ref);
    return spendOne(page, page.baseOf(ref), nowMs, meter, this.gauge) ? this.gauge : undefined;
  }

  decideInTurn(key: string, calls: readonly Call[]): Outcome[] {
    const nowMs = timeOn(this.clock);
    const outcomes: Outcome[] = [];
    for (const call of calls) {
      const outcome = this.decide(key, call, nowMs, SPEND, blankOutcome());
      if (outcome.plan !== call.plan) outcome.planLifeMs = (this.storedLimits.get(key)?.untilMs ?? Infinity) - nowMs;
      outcomes.push(outcome);
      if (outcome.verdict !== ALLOWED) break;
    }
    return outcomes;
  }

  /** The general path of a decision in memory. Fills in `outcome`, and returns it. */
  decide(key: string, call: Call, clockMs: number, pass: number, outcome: Outcome): Outcome {
    const plan = this.storedLimits.size === 0 ? call.plan : (this.storedPlan(key, clockMs) ?? call.plan);
    if (outcome.plan !== plan) {
      outcome.plan = plan;
      while (outcome.gauges.length < plan.meters.length) outcome.gauges.push(new Gauge());
    }
    let ref = this.find(key);
    let page = this.heap.pageOf(ref);
    let base = page.baseOf(ref);
    let nowMs = clockMs;
    if (page.cells[base + TIME] > clockMs) {
      [page, base, nowMs] = this.align(ref, clockMs, call.mode === PEEK);
    }

    const spends = judge(page, base, nowMs, call, outcome);
    if (outcome.verdict !== ALLOWED || pass !== SPEND || call.mode === PEEK) {
      outcome.granted = 0;
      const isOverRate = measureWaits(page, base, nowMs, call, outcome);
      if (isOverRate && outcome.verdict === LIMITED && call.blockForMs > 0 && pass !== CHECK) {
        block(page, base, nowMs, call.blockForMs, false);
        outcome.blockedMs = call.blockForMs;
      }
    } else if (spends) {
      if (!page.layout.hasAllSlots) {
        ref = this.withSlots(key, ref, plan, nowMs);
        page = this.heap.pageOf(ref);
        base = page.baseOf(ref);
      }
      charge(page, base, nowMs, call, outcome, ++this.lastStamp);
    }
    return outcome;
  }

  adjust(key: string, adjustment: Adjustment): void {
    let ref = this.find(key);
    const [page, , nowMs] = this.align(ref, timeOn(this.clock), false);
    const { plan } = adjustment.charged;
    const lacksSlot = page.layout.offsetsFor(plan).some((offset, index) => offset < 0 && adjustment.changes[index] > 0);
    if (lacksSlot) ref = this.withSlots(key, ref, plan, nowMs);
    if (ref === ABSENT) return;
    const target = this.heap.pageOf(ref);
    adjust(target, target.baseOf(ref), nowMs, adjustment, ++this.lastStamp);
  }

  reset(key: string): void {
    const ref = this.find(key);
    if (ref !== ABSENT) this.space.remove(this.index.segmentFor(key), key, ref);
  }

  block(key: string, durationMs: number): void {
    const clockMs = timeOn(this.clock);
    const ref = this.find(key) || this.space.insert(this, key, NO_LIMITS.meters, clockMs);
    block(...this.align(ref, clockMs, false), durationMs, true);
  }

  unblock(key: string): void {
    const ref = this.find(key);
    if (ref === ABSENT) return;
    const page = this.heap.pageOf(ref);
    page.manualBlocks.delete(page.baseOf(ref));
    liftPenalty(page, page.baseOf(ref));
  }

  setLimits(key: string, plan: Plan | undefined, ttlMs: number): void {
    if (plan === undefined) this.storedLimits.delete(key);
    else this.storedLimits.set(ownCopy(key), { plan, untilMs: timeOn(this.clock) + ttlMs });
    if (ttlMs < Infinity) this.space.watch(this);
  }

  getLimits(key: string): Plan | undefined {
    return this.storedPlan(key, timeOn(this.clock));
  }

  history(key: string, plan: Plan, max: number, offset: number): HistoryEntry[] | undefined {
    const clockMs = timeOn(this.clock);
    const log = (this.storedPlan(key, clockMs) ?? plan).longestLog;
    if (log === undefined) return undefined;
    const [page, base, nowMs] = this.align(this.find(key), clockMs, true);
    const entries: HistoryEntry[] = [];
    if (page.layout.offsetOf(log) < 0) return entries;
    let position = 0;
    for (const entry of log.entries(page, base + page.layout.offsetOf(log), nowMs)) {
      if (entries.length === max) break;
      if (position++ >= offset) entries.push(entry);
    }
    return entries;
  }

  private find(key: string): Ref {
    return this.index.segmentFor(key).get(key) ?? ABSENT;
  }

  private storedPlan(key: string, nowMs: number): Plan | undefined {
    const stored = this.storedLimits.get(key);
    return stored !== undefined && stored.untilMs > nowMs ? stored.plan : undefined;
  }

  /** A record, and the time to use for it, given a clock that may be behind it. A reader's clamp is not kept. */
  private align(ref: Ref, clockMs: number, isReadOnly: boolean): [page: Page, base: number, nowMs: number] {
    const page = this.heap.pageOf(ref);
    const base = page.baseOf(ref);
    const writtenMs = page.cells[base + TIME];
    if (writtenMs - clockMs <= MAX_SKEW_MS) return [page, base, Math.max(writtenMs, clockMs)];
    const aligned: [Page, number, number] = isReadOnly ? [page.draftOf(base), 0, clockMs] : [page, base, clockMs];
    clamp(...aligned);
    return aligned;
  }

  /** Gives the key a row with the plan's slots, and those of its others that are still in use. */
  private withSlots(key: string, ref: Ref, plan: Plan, nowMs: number): Ref {
    if (ref === ABSENT) return this.space.insert(this, key, plan.meters, nowMs);
    const page = this.heap.pageOf(ref);
    const base = page.baseOf(ref);
    const others = page.layout.meters.filter(
      (meter, index) =>
        page.cells[base + page.layout.offsetAt(index) + EMPTY_AT] > page.cells[base + TIME] &&
        !plan.meters.some(({ id }) => id === meter.id),
    );
    const moved = this.heap.move(ref, [...plan.meters, ...others]);
    this.index.segmentFor(key).set(key, moved);
    return moved;
  }
}
