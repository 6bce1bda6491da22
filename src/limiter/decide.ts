// The path of every `try` call and `peek`: ask the store, fall back on the outage policy, work out figures, announce.

import type { Decision, Reason } from '../decision.ts';
import type { Key } from '../limits/types.ts';
import { ALLOWED, HOLD, type Outcome, PEEK } from '../rules/call.ts';
import { listOf } from '../runtime.ts';
import type { MaybePromise } from '../stores/backend.ts';
import type { Method } from './call.ts';
import type { Core, Ruling, UserEntry } from './core.ts';
import { DecisionBuilder, decisionOf, reasonFor } from './figures.ts';
import { groupByRecord, mergeEntries } from './merge.ts';
import { checkRuling } from './mistakes.ts';
import { noteAnswer, noteFailure, policyOf, ruleByPolicy } from './outage.ts';
import { HeldPermit } from './permit.ts';
import { setApart } from './shadow.ts';
import type { CallOptions } from './types.ts';

type Groups = readonly (readonly UserEntry[])[];

/** The entries by record. */
export const groupsOf = (entries: readonly UserEntry[]): Groups =>
  entries.length === 1 ? listOf(entries) : groupByRecord(entries);

/** An entry for each group, as a store takes them. */
export const mergedOf = (groups: Groups): UserEntry[] => groups.map(mergeEntries).map(setApart);

/** Decides the entries as one. If they hold, the decision is a permit. */
export function decide(entries: readonly UserEntry[]): MaybePromise<Decision> {
  const groups = groupsOf(entries);
  const merged = entries.length === 1 ? entries : mergedOf(groups);
  const outcomes = merged[0].core.config.store.decide(merged);
  if (Array.isArray(outcomes)) return conclude(entries, groups, { entries: merged, outcomes, by: 'store' });
  return outcomes.then(
    (outcomes) => {
      for (const { core } of entries) noteAnswer(core);
      return conclude(entries, groups, { entries: merged, outcomes, by: 'store' });
    },
    (error) => {
      noteFailure(
        entries.map(({ core }) => core),
        error,
      );
      return conclude(entries, groups, ruleByPolicy(merged, policyOf(merged), error));
    },
  );
}

function conclude(entries: readonly UserEntry[], groups: Groups, ruling: Ruling): Decision {
  const { mode } = entries[0].call;
  const plain = decisionIn(ruling, entries, groups);
  const decision = mode === HOLD ? new HeldPermit(plain, groups, ruling) : plain;
  checkRuling(ruling);
  if (mode === PEEK) return decision;
  for (const entry of entries) {
    const reason = entries.length === 1 ? plain.reason : ownReasonIn(ruling, entry, groups);
    entry.core.announce(decision, entry.userKey, entry.call, reason);
  }
  return decision;
}

function ownReasonIn(ruling: Ruling, entry: UserEntry, groups: Groups): Reason | undefined {
  const outcome = ruling.outcomes[groups.findIndex((group) => group.includes(entry))];
  return outcome && reasonFor(outcome.verdict);
}

export function decisionIn(ruling: Ruling, entries: readonly UserEntry[], groups: Groups): Decision {
  if (entries.length > 1) return jointDecisionIn(ruling, entries, groups);
  return decisionOf(entries[0].core.name, ruling.entries[0].call, ruling.outcomes[0] as Outcome, ruling.by !== 'store');
}

function jointDecisionIn(ruling: Ruling, entries: readonly UserEntry[], groups: Groups): Decision {
  const builder = new DecisionBuilder();
  let granted = 0;
  for (const entry of entries) {
    const index = groups.findIndex(([first]) => first === entry);
    const outcome = ruling.outcomes[index];
    if (outcome === undefined) continue;
    builder.add(entry.core.name, ruling.entries[index].call, outcome);
    if (entry === entries[0] && outcome.verdict === ALLOWED && outcome.granted > 0) granted = entry.call.cost.units;
  }
  return builder.build(granted, ruling.by !== 'store');
}

/** Decides a call to one limiter. Not an async function, which would wrap the store's promise in two more. */
export function decideOne(core: Core, method: Method, key: Key, options: CallOptions | undefined): Promise<Decision> {
  try {
    return Promise.resolve(decide(listOf(core.readEntry(method, key, options))));
  } catch (error) {
    return Promise.reject(error);
  }
}
