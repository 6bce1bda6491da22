// The rules of a decision, on one record. Mirrored in lua/30-general/70-decide.lua and 80-commands.lua.
import type { Concurrency } from '../../algorithms/concurrency.ts';
import { EMPTY_AT, emptySlot, Gauge, MAX_USED, type Meter } from '../../algorithms/meter.ts';
import {
  type Adjustment,
  ALLOWED,
  BLOCKED,
  type Call,
  CONSUME,
  chargeTo,
  HOLD,
  LIMITED,
  NEEDS_PERMIT,
  needOf,
  type Outcome,
  TOO_LARGE,
} from '../backend.ts';
import { BLOCKED_UNTIL, HEADER_WIDTH, NO_USAGE, type Page, PRESSURE, TIME } from './pages.ts';

/** Reads every limit of the outcome's plan and gives the verdict. Changes nothing. Says whether passing would spend. */
export function judge(page: Page, base: number, nowMs: number, call: Call, outcome: Outcome): boolean {
  const { plan, gauges } = outcome;
  const { meters } = plan;
  const offsets = page.layout.offsetsFor(plan);
  const blockedMs = page.cells[base + BLOCKED_UNTIL] - nowMs;
  let verdict = blockedMs > 0 ? BLOCKED : ALLOWED;
  let granted = call.cost;
  let spends = false;
  for (let index = 0; index < meters.length; index++) {
    const meter = meters[index];
    const gauge = gauges[index];
    const offset = offsets[index];
    meter.read(offset < 0 ? NO_USAGE : page, offset < 0 ? 0 : base + offset, nowMs, gauge);
    const need = needOf(meter, call, plan);
    const left = meter.limit - gauge.used;
    if (need > left) verdict = Math.max(verdict, need > meter.limit ? TOO_LARGE : LIMITED);
    if (need > 0) spends = true;
    if (call.isPartial && !meter.isConcurrency && left < granted) granted = left;
  }
  outcome.verdict = plan.hasConcurrency && call.mode === CONSUME ? NEEDS_PERMIT : verdict;
  outcome.blockedMs = Math.max(blockedMs, 0);
  outcome.granted = granted;
  return spends;
}

/** Charges a call that `judge` allowed, to a record that has all of its slots. */
export function charge(page: Page, base: number, nowMs: number, call: Call, outcome: Outcome, stamp: number): void {
  const { meters } = outcome.plan;
  const offsets = page.layout.offsetsFor(outcome.plan);
  // The counts of limits that this call does not name are unknown here, so their rank stands.
  let pressure = page.layout.meters.length > meters.length ? page.cells[base + PRESSURE] : 0;
  for (let index = 0; index < meters.length; index++) {
    const meter = meters[index];
    const gauge = outcome.gauges[index];
    const cost = chargeTo(meter, call, outcome);
    if (cost > 0) {
      meter.charge(page, base + offsets[index], nowMs, gauge, cost, stamp, call.label);
      if (call.mode === HOLD) gauge.mark = meter.markOf(page, base + offsets[index], stamp);
    }
    // A place in use ranks as exhausted: dropping it would let another holder in.
    const share = meter.isConcurrency ? 1 : gauge.used / meter.limit;
    if (share > pressure) pressure = share;
  }
  page.cells[base + TIME] = nowMs;
  page.cells[base + PRESSURE] = pressure;
}

/** `judge` and `charge` for one unit of the record's only limit, if it passes. Says whether it did. */
export function spendOne(page: Page, base: number, nowMs: number, meter: Meter, gauge: Gauge): boolean {
  const { cells } = page;
  if (page.layout.soleId !== meter.id || cells[base + TIME] > nowMs || cells[base + BLOCKED_UNTIL] > nowMs)
    return false;
  if (!meter.tryCharge(page, base + HEADER_WIDTH, nowMs, gauge, 1)) return false;
  cells[base + TIME] = nowMs;
  cells[base + PRESSURE] = gauge.used / meter.limit;
  return true;
}

/** Readies the gauges of a call that was not charged for `waitMs`. Says whether a rate limit is in its way. */
export function measureWaits(page: Page, base: number, nowMs: number, call: Call, { plan, gauges }: Outcome): boolean {
  const offsets = page.layout.offsetsFor(plan);
  let isOverRate = false;
  for (let index = 0; index < plan.meters.length; index++) {
    const meter = plan.meters[index];
    const { used } = gauges[index];
    const excess = used + needOf(meter, call, plan) - meter.limit;
    if (excess <= 0 || excess > used || meter.isConcurrency) continue;
    meter.measureWait(page, base + offsets[index], nowMs, gauges[index], excess);
    isOverRate = true;
  }
  return isOverRate;
}

export function block(page: Page, base: number, nowMs: number, durationMs: number, isManual: boolean): void {
  const untilMs = nowMs + durationMs;
  page.cells[base + TIME] = nowMs;
  page.cells[base + BLOCKED_UNTIL] = Math.max(untilMs, page.cells[base + BLOCKED_UNTIL]);
  if (isManual) page.manualBlocks.set(base, Math.max(untilMs, page.manualBlocks.get(base) ?? -Infinity));
}

/** Lifts a block made by `blockFor`, and leaves one made by `block()`. */
export function liftPenalty(page: Page, base: number): void {
  page.cells[base + BLOCKED_UNTIL] = page.manualBlocks.get(base) ?? -Infinity;
}

/** Applies an adjustment to a record that has a slot for each of its increases. */
export function adjust(page: Page, base: number, nowMs: number, adjustment: Adjustment, stamp: number): void {
  const { charged, changes, label } = adjustment;
  const offsets = page.layout.offsetsFor(charged.plan);
  const gauge = new Gauge();
  charged.plan.meters.forEach((meter, index) => {
    const change = changes[index];
    if (change === 0 || offsets[index] < 0) return;
    const slot = base + offsets[index];
    meter.read(page, slot, nowMs, gauge);
    let isChanged = gauge.used < MAX_USED;
    if (change < 0) isChanged = meter.giveBack(page, slot, nowMs, gauge, -change, charged.gauges[index]);
    else if (meter.isConcurrency)
      isChanged = (meter as Concurrency).renew(page, slot, nowMs, gauge, charged.gauges[index]);
    else if (isChanged) meter.charge(page, slot, nowMs, gauge, Math.min(change, MAX_USED - gauge.used), stamp, label);
    if (!isChanged) return;
    page.cells[base + TIME] = nowMs;
    if (change > 0)
      page.cells[base + PRESSURE] = Math.max(page.cells[base + PRESSURE], gauge.used / (meter.limit || 1));
  });
  if (adjustment.liftsBlock) liftPenalty(page, base);
}

/** Moves a record back to `nowMs`. What had ended by its own time stays ended, and a block keeps what it had left. */
export function clamp(page: Page, base: number, nowMs: number): void {
  const { cells, layout, manualBlocks } = page;
  const writtenMs = cells[base + TIME];
  layout.meters.forEach((meter, index) => {
    const slot = base + layout.offsetAt(index);
    if (cells[slot + EMPTY_AT] > writtenMs) meter.clamp(page, slot, writtenMs, nowMs);
    else emptySlot(page, slot);
  });
  cells[base + TIME] = nowMs;
  cells[base + BLOCKED_UNTIL] -= writtenMs - nowMs;
  const manualUntilMs = manualBlocks.get(base);
  if (manualUntilMs !== undefined) manualBlocks.set(base, manualUntilMs - (writtenMs - nowMs));
}
