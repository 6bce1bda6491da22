// The path of every decision: the clock, the limits in force, the verdict, and then a charge or a refusal.

import { Gauge } from '../algorithms/meter.ts';
import { NO_LIMITS } from '../algorithms/plan.ts';
import { startPenalty } from './blocks.ts';
import {
  ALLOWED,
  type Call,
  isMistake,
  LIMITED,
  NO_BLOCK,
  newOutcome,
  type Outcome,
  PEEK,
  stopsDecision,
} from './call.ts';
import { charge } from './charge.ts';
import { alignedTo, timeFor } from './clock.ts';
import { planInForce, soonestEndMs, storedLimitsOf } from './limits.ts';
import type { RecordView } from './record.ts';
import { arm, strikesOf } from './strikes.ts';
import { judge, measureWaits } from './verdict.ts';

// Passes: what `decide` may write.
/** Nothing. */
export const CHECK = 0;
/** A penalty. */
export const REFUSE = 1;
/** A penalty or a charge. */
export const SPEND = 2;

export const blankOutcome = (): Outcome => newOutcome(NO_LIMITS, ALLOWED, []);

/** Fills in `outcome`, which may be one that was used before, and returns it. */
export function decide(found: RecordView, call: Call, clockMs: number, pass: number, outcome: Outcome): Outcome {
  const record = alignedTo(found, clockMs, call.mode === PEEK);
  const nowMs = timeFor(record, clockMs);
  const stored = storedLimitsOf(record, clockMs);
  outcome.stored = stored;
  outcome.plan = planInForce(stored, call.plan);
  outcome.planLifeMs = stored === undefined ? Infinity : soonestEndMs(stored) - clockMs;
  while (outcome.gauges.length < outcome.plan.meters.length) outcome.gauges.push(new Gauge());

  judge(record, nowMs, call, outcome);
  const isSpent = outcome.verdict === ALLOWED && pass === SPEND && call.mode !== PEEK;
  if (isSpent) charge(record, nowMs, call, outcome);
  else withhold(record, nowMs, call, pass, outcome);

  const strikes = strikesOf(record, nowMs);
  if (isSpent && strikes !== undefined) arm(record, strikes, nowMs);
  outcome.strikes = strikes?.count ?? 0;
  outcome.blockId = strikes?.blockId ?? NO_BLOCK;
  return outcome;
}

function withhold(record: RecordView, nowMs: number, call: Call, pass: number, outcome: Outcome): void {
  outcome.granted = 0;
  const isOverRate = measureWaits(record, nowMs, call, outcome);
  if (isOverRate && outcome.verdict === LIMITED && call.blockForMs > 0 && pass !== CHECK) {
    outcome.blockedMs = startPenalty(record, nowMs, call);
  }
}

/**
 * Charges every entry or none: all are checked, and then all spend or all refuse. Shadow entries refuse only
 * themselves. `decideOne` runs `decide` on an entry's record.
 */
export function decideJointly<Entry extends { readonly call: Call }>(
  entries: readonly Entry[],
  decideOne: (entry: Entry, pass: number) => Outcome,
): Outcome[] {
  const decideAll = (pass: number): Outcome[] => entries.map((entry) => decideOne(entry, pass));
  if (entries.length === 1) return decideAll(SPEND);
  const checked = decideAll(CHECK);
  if (checked.some(({ verdict }) => isMistake(verdict))) return checked;
  return decideAll(checked.some((outcome, index) => stopsDecision(entries[index].call, outcome)) ? REFUSE : SPEND);
}

/** Decides calls on one record in order, and stops after the first refusal. */
export function decideInTurn(calls: readonly Call[], decideOne: (call: Call) => Outcome): Outcome[] {
  const outcomes: Outcome[] = [];
  for (const call of calls) {
    const outcome = decideOne(call);
    outcomes.push(outcome);
    if (outcome.verdict !== ALLOWED) break;
  }
  return outcomes;
}
