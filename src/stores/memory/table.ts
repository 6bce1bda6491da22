import { Gauge, type Meter } from '../../algorithms/meter.ts';
import type { Plan } from '../../algorithms/plan.ts';
import { type Adjustment, adjust } from '../../rules/adjust.ts';
import { block, unblock } from '../../rules/blocks.ts';
import { ALLOWED, type Call, type Outcome, PEEK } from '../../rules/call.ts';
import { blankOutcome, decide, decideInTurn, SPEND } from '../../rules/decide.ts';
import { type HistoryEntry, type HistoryQuery, historyOf } from '../../rules/history.ts';
import { mergeLimits, storedLimitsOf, storeLimits } from '../../rules/limits.ts';
import type { StoredLimits, StoredPart } from '../../rules/record.ts';
import { hasUsage, readSlot } from '../../rules/slots.ts';
import type { Table } from '../backend.ts';
import { timeOn } from '../clock.ts';
import type { Clock } from '../types.ts';
import { KeyIndex } from './key-index.ts';
import { pagesOfKeys } from './listing.ts';
import { BLOCKED_UNTIL, HEADER_WIDTH, type Heap, PRESSURE, TIME } from './pages.ts';
import { Row } from './row.ts';
import type { Records, Space } from './space.ts';

/** A place in use ranks as exhausted: dropping it would let another holder in. */
const shareInUse = (meter: Meter, { used }: Gauge): number => (meter.isConcurrency ? 1 : used / (meter.limit || 1));

/** One limiter name's records in memory. */
export class MemoryTable implements Table, Records {
  readonly index = new KeyIndex();
  readonly storedLimits: Records['storedLimits'] = new Map();
  readonly clock: Clock | undefined;
  private readonly heap: Heap;
  private readonly row: Row;
  private readonly gauge = new Gauge();
  private readonly lastOutcome = blankOutcome();

  constructor(space: Space, clock: Clock | undefined) {
    this.clock = clock;
    this.heap = space.heap;
    this.row = new Row(space, this);
  }

  decideNow(key: string, call: Call): Outcome {
    return this.decide(key, call, timeOn(this.clock), SPEND, this.lastOutcome);
  }

  /** Less than half the work of `decide`. It leaves to that any key with more to it than usage under this limit. */
  spendNow(key: string, meter: Meter, units: number): Gauge | undefined {
    const nowMs = this.clock === undefined ? Date.now() : timeOn(this.clock);
    const ref = this.index.segmentFor(key).get(key);
    if (ref === undefined || (this.storedLimits.size > 0 && this.storedLimits.has(key))) return undefined;
    const { gauge } = this;
    const page = this.heap.pageOf(ref);
    const base = page.baseOf(ref);
    const { cells } = page;
    if (page.layout.soleId !== meter.id || cells[base + TIME] > nowMs || cells[base + BLOCKED_UNTIL] > nowMs)
      return undefined;
    if (page.strikesAt(base) !== undefined) return undefined;
    meter.read(page, base + HEADER_WIDTH, nowMs, gauge);
    if (gauge.run === 0 || gauge.used + units > meter.limit) return undefined;
    meter.charge(page, base + HEADER_WIDTH, nowMs, gauge, units, gauge.run);
    cells[base + TIME] = nowMs;
    cells[base + PRESSURE] = gauge.used / meter.limit;
    return gauge;
  }

  decideInTurn(key: string, calls: readonly Call[]): Outcome[] {
    const clockMs = timeOn(this.clock);
    return decideInTurn(calls, (call) => this.decide(key, call, clockMs, SPEND, blankOutcome()));
  }

  decide(key: string, call: Call, clockMs: number, pass: number, outcome: Outcome): Outcome {
    const row = this.row.open(key);
    decide(row, call, clockMs, pass, outcome);
    if (outcome.verdict !== ALLOWED || pass !== SPEND || call.mode === PEEK) return outcome;
    const { meters } = outcome.plan;
    let share = 0;
    for (let index = 0; index < meters.length; index++) {
      share = Math.max(share, shareInUse(meters[index], outcome.gauges[index]));
    }
    row.rank(share, meters.length);
    return outcome;
  }

  adjust(key: string, adjustment: Adjustment): void {
    const clockMs = timeOn(this.clock);
    const row = this.row.open(key);
    adjust(row, adjustment, clockMs);
    adjustment.charged.plan.meters.forEach((meter, index) => {
      if (adjustment.changes[index] <= 0) return;
      const gauge = new Gauge();
      readSlot(row, meter, index, row.timeMs, gauge);
      row.rank(shareInUse(meter, gauge), 0);
    });
  }

  reset(key: string): void {
    this.row.open(key).erase();
  }

  block(key: string, durationMs: number): void {
    const clockMs = timeOn(this.clock);
    block(this.row.open(key), durationMs, clockMs);
  }

  unblock(key: string): void {
    const clockMs = timeOn(this.clock);
    unblock(this.row.open(key), clockMs);
  }

  setLimits(key: string, plan: Plan | undefined, ttlMs: number): void {
    const clockMs = timeOn(this.clock);
    storeLimits(this.row.open(key), plan, ttlMs, clockMs);
  }

  mergeLimits(key: string, merges: readonly StoredPart[], ttlMs: number): boolean {
    const clockMs = timeOn(this.clock);
    return mergeLimits(this.row.open(key), merges, ttlMs, clockMs);
  }

  getLimits(key: string): StoredLimits | undefined {
    const clockMs = timeOn(this.clock);
    return storedLimitsOf(this.row.open(key), clockMs);
  }

  hasUsage(key: string): boolean {
    const clockMs = timeOn(this.clock);
    return hasUsage(this.row.open(key), clockMs);
  }

  keys(): Iterable<string[]> {
    return pagesOfKeys(this);
  }

  history(key: string, query: HistoryQuery): HistoryEntry[] | undefined {
    const clockMs = timeOn(this.clock);
    return historyOf(this.row.open(key), query, clockMs);
  }
}
