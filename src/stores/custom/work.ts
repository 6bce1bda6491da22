// Each operation on records, as a call to the rules.

import { type Adjustment, adjust } from '../../rules/adjust.ts';
import { ALLOWED, type Call, type Outcome, PEEK } from '../../rules/call.ts';
import { blankOutcome, decide, decideInTurn, decideJointly, SPEND } from '../../rules/decide.ts';
import type { Work } from './operation.ts';
import type { LoadedRecord } from './record.ts';

type Rule<Result> = (record: LoadedRecord, clockMs: number) => Result;

const weightOf = ({ plan }: Pick<Call, 'plan'>): number => 1 + plan.meters.length;

export function reading<Result>(id: string, rule: Rule<Result>, weight = 1): Work<Result> {
  return { ids: [id], weight, call: undefined, run: (recordOf, clockMs) => rule(recordOf(id), clockMs) };
}

export function changing<Result>(id: string, rule: Rule<Result>, weight = 1): Work<Result> {
  const change: Rule<Result> = (record, clockMs) => {
    record.isTouched = true;
    return rule(record, clockMs);
  };
  return reading(id, change, weight);
}

export function adjusting(id: string, adjustment: Adjustment): Work<void> {
  return changing(id, (record, clockMs) => adjust(record, adjustment, clockMs), weightOf(adjustment.charged));
}

/** A refusal is not written, unless it began a block or clamped the record. */
function decideOn(record: LoadedRecord, call: Call, clockMs: number, pass: number): Outcome {
  const { timeMs, blockedUntilMs } = record;
  const outcome = decide(record, call, clockMs, pass, blankOutcome());
  const isSpent = pass === SPEND && call.mode !== PEEK && outcome.verdict === ALLOWED;
  record.isTouched ||= isSpent || record.timeMs !== timeMs || record.blockedUntilMs !== blockedUntilMs;
  return outcome;
}

/** `ids` name the calls' records. */
export function deciding(ids: readonly string[], calls: readonly Call[]): Work<Outcome[]> {
  return {
    ids,
    weight: calls.reduce((sum, call) => sum + weightOf(call), 0),
    call: calls.length === 1 ? calls[0] : undefined,
    run: (recordOf, clockMs) =>
      decideJointly(
        calls.map((call, index) => ({ call, id: ids[index] })),
        ({ call, id }, pass) => decideOn(recordOf(id), call, clockMs, pass),
      ),
  };
}

export function decidingInTurn(id: string, calls: readonly Call[]): Work<Outcome[]> {
  const rule: Rule<Outcome[]> = (record, clockMs) =>
    decideInTurn(calls, (call) => decideOn(record, call, clockMs, SPEND));
  return reading(id, rule, calls.length * weightOf(calls[0]));
}
