// The path of every `try` call and `peek`: ask the store, fall back on the outage policy, work out figures, announce.

import type { Decision, Reason } from '../decision.ts';
import type { Key } from '../limits/types.ts';
import { ALLOWED, HOLD, type Outcome, PEEK } from '../rules/call.ts';
import { listOf } from '../runtime.ts';
import type { MaybePromise } from '../stores/backend.ts';
import type { Method } from './call.ts';
import type { Core, Ruling, UserEntry } from './core.ts';
import { DecisionBuilder, decisionOf, reasonFor } from './figures.ts';
import { FEW_ENTRIES, groupByRecord, mergeEntries } from './merge.ts';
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
  const places = placesIn(groups);
  for (const entry of entries) {
    const reason = entries.length === 1 ? plain.reason : ownReasonIn(ruling, placeOf(entry, groups, places));
    entry.core.announce(decision, entry.userKey, entry.call, reason);
  }
  return decision;
}

/** The index of each entry's group, if there are too many to search. */
function placesIn(groups: Groups): Map<UserEntry, number> | undefined {
  if (groups.length <= FEW_ENTRIES) return undefined;
  const places = new Map<UserEntry, number>();
  for (const [index, group] of groups.entries()) for (const entry of group) places.set(entry, index);
  return places;
}

function placeOf(entry: UserEntry, groups: Groups, places: Map<UserEntry, number> | undefined): number {
  return places?.get(entry) ?? groups.findIndex((group) => group.includes(entry));
}

function ownReasonIn(ruling: Ruling, place: number): Reason | undefined {
  const outcome = ruling.outcomes[place];
  return outcome && reasonFor(outcome.verdict);
}

export function decisionIn(ruling: Ruling, entries: readonly UserEntry[], groups: Groups): Decision {
  if (entries.length > 1) return jointDecisionIn(ruling, entries, groups);
  return decisionOf(entries[0].core.name, ruling.entries[0].call, ruling.outcomes[0] as Outcome, ruling.by !== 'store');
}

function jointDecisionIn(ruling: Ruling, entries: readonly UserEntry[], groups: Groups): Decision {
  const builder = new DecisionBuilder();
  let granted = 0;
  const places = placesIn(groups);
  for (const entry of entries) {
    const index = placeOf(entry, groups, places);
    const outcome = ruling.outcomes[index];
    if (outcome === undefined || groups[index][0] !== entry) continue;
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
