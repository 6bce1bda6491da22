// The path of every `try` call and `peek`: ask the store, fall back on the outage policy, answer, announce.
import type { Decision } from '../decision.ts';
import { listOf } from '../runtime.ts';
import { ALLOWED, HOLD, type MaybePromise, type Outcome, PEEK } from '../stores/backend.ts';
import { answerOne, Tally } from './answer.ts';
import type { Part, Ruling } from './core.ts';
import { groupByRecord, mergeParts } from './merge.ts';
import { noteAnswer, noteFailure, policyOf, ruleByPolicy } from './outage.ts';
import { HeldPermit } from './permit.ts';

/** Decides the entries as one. If they hold, the decision is a permit. */
export function decide(entries: readonly Part[]): MaybePromise<Decision> {
  const groups = entries.length === 1 ? listOf(entries) : groupByRecord(entries);
  const parts = entries.length === 1 ? entries : groups.map(mergeParts);
  const outcomes = parts[0].core.config.store.decide(parts);
  if (Array.isArray(outcomes)) return conclude(entries, groups, { parts, outcomes, by: 'store' });
  return outcomes.then(
    (outcomes) => {
      for (const { core } of entries) noteAnswer(core);
      return conclude(entries, groups, { parts, outcomes, by: 'store' });
    },
    (error) => {
      noteFailure(
        entries.map(({ core }) => core),
        error,
      );
      return conclude(entries, groups, ruleByPolicy(parts, policyOf(parts), error));
    },
  );
}

function conclude(entries: readonly Part[], groups: readonly (readonly Part[])[], ruling: Ruling): Decision {
  const { mode } = entries[0].call;
  const answer = entries.length === 1 ? answerOf(ruling) : jointAnswerOf(entries, groups, ruling);
  const decision = mode === HOLD ? new HeldPermit(answer, groups, ruling) : answer;
  if (mode !== PEEK) for (const { core, userKey, call } of entries) core.announce(decision, userKey, call);
  return decision;
}

/** The decision in a ruling on one part. */
export function answerOf({ parts: [{ core, call }], outcomes, by }: Ruling): Decision {
  return answerOne(core.name, call, outcomes[0] as Outcome, by !== 'store');
}

function jointAnswerOf(entries: readonly Part[], groups: readonly (readonly Part[])[], ruling: Ruling): Decision {
  const tally = new Tally();
  let granted = 0;
  for (const entry of entries) {
    const index = groups.findIndex(([first]) => first === entry);
    const outcome = ruling.outcomes[index];
    if (outcome === undefined) continue;
    tally.add(entry.core.name, ruling.parts[index].call, outcome);
    if (entry === entries[0] && outcome.verdict === ALLOWED && outcome.granted > 0) granted = entry.call.cost;
  }
  return tally.answer(granted, ruling.by !== 'store');
}
