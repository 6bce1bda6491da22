// One attempt by the front of a line: asking the store, and reading from a refusal when to ask again.

import type { Decision } from '../../decision.ts';
import { HeadgateError } from '../../errors.ts';
import { ALLOWED, type Outcome } from '../../rules/call.ts';
import { knownWaitMs } from '../../rules/verdict.ts';
import { isRequestBound } from '../../runtime.ts';
import type { Ruling, UserEntry } from '../core.ts';
import { placesHeld } from '../key-state.ts';
import { noteAnswer, noteFailure, ruleByPolicy } from '../outage.ts';

/** Why the first waiter is asleep. */
export interface Refusal {
  readonly decision: Decision;
  readonly atMs: number;
  /** Nobody passes sooner than this after `atMs`. 0 if the wait is unknown. */
  readonly waitMs: number;
  readonly stored: Outcome['stored'];
  /** False under stored limits with a `ttl`, which tell nothing of the wait further back in the line. */
  readonly isPlanLasting: boolean;
  readonly isPolled: boolean;
}

/** A ruling, or the policy's error, for each entry up to the first that is refused. */
export function rulingsFor(entries: readonly UserEntry[]): (Ruling | Error)[] | Promise<(Ruling | Error)[]> {
  const [{ table, key }] = entries;
  const byStore = (outcomes: Outcome[]): Ruling[] =>
    outcomes.map((outcome, index) => {
      noteAnswer(entries[index].core);
      return { entries: [entries[index]], outcomes: [outcome], by: 'store' };
    });
  const byPolicy = (error: unknown): (Ruling | Error)[] => {
    noteFailure([...new Set(entries.map(({ core }) => core))], error);
    const rulings: (Ruling | Error)[] = [];
    for (const entry of entries) {
      // With no policy given, waiting for the store is waiting out its refusals.
      const policy = entry.core.config.onStoreError ?? 'deny';
      const ruling = policy === 'throw' ? (error as Error) : ruleByPolicy([entry], policy, error);
      const isRefused = 'by' in ruling && ruling.outcomes[0]?.verdict !== ALLOWED;
      const isFinal = isRefused && entry.core.config.store.isClosed;
      rulings.push(isFinal ? closedError(entry.core.name, error) : ruling);
      if (isRefused && !isFinal) break;
    }
    return rulings;
  };
  const outcomes = table.decideInTurn(
    key,
    entries.map(({ call }) => call),
  );
  return Array.isArray(outcomes) ? byStore(outcomes) : outcomes.then(byStore, byPolicy);
}

function closedError(limiter: string, cause: unknown): HeadgateError {
  const advice = 'Let waiters finish, or abort them, before you close it.';
  const message = `Limiter '${limiter}' gave no permit: its store's client is closed. ${advice}`;
  return new HeadgateError('STORE_ERROR', message, { cause });
}

export function refusalOf(
  decision: Decision,
  { entries: [{ table, key, call }], outcomes }: Ruling,
  atMs: number,
): Refusal {
  const outcome = outcomes[0] as Outcome;
  const { plan, stored, gauges, blockedMs, planLifeMs } = outcome;
  const isHeldElsewhere = plan.meters.some(
    (meter, index) =>
      meter.isConcurrency && gauges[index].used >= meter.limit && gauges[index].used > placesHeld(table, key, meter),
  );
  return {
    decision,
    atMs,
    // When stored limits end, others apply.
    waitMs:
      decision.reason === 'unavailable' ? 0 : Math.max(blockedMs, Math.min(knownWaitMs(call, outcome), planLifeMs)),
    stored,
    isPlanLasting: planLifeMs === Infinity,
    isPolled: isHeldElsewhere || isRequestBound || planLifeMs < Infinity,
  };
}
