// Puts waiters' calls to the store, or in its place to the outage policy.

import { HeadgateError } from '../../errors.ts';
import { type Outcome, stopsDecision } from '../../rules/call.ts';
import type { DecideOptions, MaybePromise } from '../../stores/backend.ts';
import type { Ruling, UserEntry } from '../core.ts';
import { noteAnswer, noteFailure, policyOf, ruleByPolicy } from '../outage.ts';
import type { Wish } from './waiter.ts';

export type Answer = Ruling | { readonly error: unknown };

/** An answer for each wish, or for the first few. It neither throws nor rejects. */
export function ask(wishes: readonly Wish[]): MaybePromise<Answer[]> {
  if (wishes[0].merged.length === 1) {
    const entries = wishes.map(({ merged }) => merged[0]);
    return orFailed(() => askInTurn(entries), wishes.length);
  }
  const options = { skipsDenyCache: true, sequence: wishes };
  const answers = wishes.map(({ merged }) => orFailed(() => askJointly(merged, options), 1));
  return answers.every(Array.isArray) ? answers.flat() : Promise.all(answers).then((lists) => lists.flat());
}

function orFailed(getAnswers: () => MaybePromise<Answer[]>, count: number): MaybePromise<Answer[]> {
  const failed = (error: unknown): Answer[] => new Array(count).fill({ error });
  try {
    const answers = getAnswers();
    return Array.isArray(answers) ? answers : answers.catch(failed);
  } catch (error) {
    return failed(error);
  }
}

/** For calls on one key, up to the first that is refused. */
function askInTurn(entries: readonly UserEntry[]): MaybePromise<Answer[]> {
  const [{ table, key }] = entries;
  const byStore = (outcomes: Outcome[]): Answer[] =>
    outcomes.map((outcome, index) => ruledByStore([entries[index]], [outcome]));
  const byPolicy = (error: unknown): Answer[] => {
    noteFailure([...new Set(entries.map(({ core }) => core))], error);
    const answers: Answer[] = [];
    for (const entry of entries) {
      const answer = ruledByPolicy([entry], error);
      answers.push(answer);
      if ('by' in answer && isRefused(answer)) break;
    }
    return answers;
  };
  const outcomes = table.decideInTurn(
    key,
    entries.map(({ call }) => call),
  );
  return Array.isArray(outcomes) ? byStore(outcomes) : outcomes.then(byStore, byPolicy);
}

function askJointly(entries: readonly UserEntry[], options: DecideOptions): MaybePromise<Answer[]> {
  const byStore = (outcomes: (Outcome | undefined)[]): Answer[] => [ruledByStore(entries, outcomes)];
  const byPolicy = (error: unknown): Answer[] => {
    noteFailure(
      entries.map(({ core }) => core),
      error,
    );
    return [ruledByPolicy(entries, error)];
  };
  const outcomes = entries[0].core.config.store.decide(entries, options);
  return Array.isArray(outcomes) ? byStore(outcomes) : outcomes.then(byStore, byPolicy);
}

function ruledByStore(entries: readonly UserEntry[], outcomes: Ruling['outcomes']): Ruling {
  for (const { core } of entries) noteAnswer(core);
  return { entries, outcomes, by: 'store' };
}

function ruledByPolicy(entries: readonly UserEntry[], error: unknown): Answer {
  // With no policy given, waiting for the store is waiting out its refusals.
  const policy = policyOf(entries, 'deny');
  if (policy === 'throw') return { error };
  const ruling = ruleByPolicy(entries, policy, error);
  const [{ core }] = entries;
  return isRefused(ruling) && core.config.store.isClosed ? { error: closedError(core.name, error) } : ruling;
}

function isRefused({ entries, outcomes }: Ruling): boolean {
  return outcomes.some((outcome, index) => outcome !== undefined && stopsDecision(entries[index].call, outcome));
}

function closedError(limiter: string, cause: unknown): HeadgateError {
  const advice = 'Let waiters finish, or abort them, before you close it.';
  const message = `Limiter '${limiter}' gave no permit: its store's client is closed. ${advice}`;
  return new HeadgateError('STORE_ERROR', message, { cause });
}
