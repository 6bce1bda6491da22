// A decision whose records no one script can reach: entries are taken in order, and given back on a refusal.

import { refundOf } from '../../rules/adjust.ts';
import { ALLOWED, CONSUME, HOLD, NEEDS_PERMIT, type Outcome, stopsDecision } from '../../rules/call.ts';
import { chargeTo } from '../../rules/cost.ts';
import type { Entry } from '../backend.ts';

/** Groups of neighbours that `belongTogether`. */
export function stepsOf(entries: readonly Entry[], belongTogether: (a: Entry, b: Entry) => boolean): Entry[][] {
  const steps: Entry[][] = [];
  for (const entry of entries) {
    const step = steps.at(-1);
    if (step && belongTogether(step[0], entry)) step.push(entry);
    else steps.push([entry]);
  }
  return steps;
}

type Steps = readonly (readonly Entry[])[];
/** All or nothing for one step. */
type Decide = (entries: readonly Entry[]) => Promise<Outcome[]>;

/** For each sequence, when all its decisions so far have sent their last step, or ended. */
const turns = new WeakMap<object, Promise<unknown>>();

/**
 * Sends its last step only after the earlier decisions of its sequence have. Otherwise one that needs fewer steps would
 * always reach a shared key first, and starve the others.
 */
export function decideInSequence(sequence: object, steps: Steps, decide: Decide): Promise<Outcome[]> {
  const earlier = turns.get(sequence);
  let endTurn!: () => void;
  const turn = new Promise<void>((resolve) => {
    endTurn = resolve;
  });
  turns.set(sequence, Promise.all([earlier, turn]));
  const decideInTurn: Decide = async (entries) => {
    if (entries !== steps.at(-1)) return decide(entries);
    await earlier;
    const outcomes = decide(entries);
    endTurn();
    return outcomes;
  };
  return decideStepByStep(steps, decideInTurn).finally(endTurn);
}

/** The outcomes end with the step that was refused. */
export async function decideStepByStep(steps: Steps, decide: Decide): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  const taken: [Entry, Outcome][] = [];
  for (const step of steps) {
    // A charge that may have to go back is made as a permit's is.
    const entries =
      step === steps.at(-1) ? step : step.map((entry) => ({ ...entry, call: { ...entry.call, mode: HOLD } }));
    let results: Outcome[];
    try {
      results = await decide(entries);
    } catch (error) {
      // A shadow entry never refuses the rest, nor sends them to the outage policy.
      if (outcomes.length > 0 && step[0].call.isShadow) break;
      // The caller has waited long enough, so this is not awaited.
      giveBack(taken);
      throw error;
    }
    const stops = (outcome: Outcome, index: number): boolean => stopsDecision(step[index].call, outcome);
    const isCharged = !results.some(stops);
    results.forEach((outcome, index) => {
      if (isCharged && outcome.verdict === ALLOWED) taken.push([step[index], outcome]);
      if (step[index].call.mode === CONSUME && outcome.plan.hasConcurrency) outcome.verdict = NEEDS_PERMIT;
    });
    outcomes.push(...results);
    if (results.some(stops)) {
      await giveBack(taken);
      break;
    }
  }
  return outcomes;
}

/** Never rejects: a charge that cannot go back now waits with the other corrections. */
function giveBack(taken: readonly [Entry, Outcome][]): Promise<unknown> {
  return Promise.allSettled(
    taken.map(([{ table, key, call }, outcome]) => {
      const refund = table.adjust(key, refundOf(call, outcome, false));
      outcome.plan.meters.forEach((meter, index) => {
        outcome.gauges[index].used -= chargeTo(meter, call, outcome);
      });
      outcome.granted = 0;
      return refund;
    }),
  );
}
