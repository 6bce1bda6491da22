// A decision whose records no one script can reach: entries are taken in order, and given back on a refusal.
import { ALLOWED, CONSUME, chargeTo, type Entry, HOLD, NEEDS_PERMIT, type Outcome, refundOf } from '../backend.ts';

/** Runs of neighbours that `belongTogether`. */
export function runsOf(entries: readonly Entry[], belongTogether: (a: Entry, b: Entry) => boolean): Entry[][] {
  const runs: Entry[][] = [];
  for (const entry of entries) {
    const run = runs.at(-1);
    if (run && belongTogether(run[0], entry)) run.push(entry);
    else runs.push([entry]);
  }
  return runs;
}

/** `decide` is all or nothing for one run. The outcomes end with the run that was refused. */
export async function decideRunByRun(
  runs: readonly (readonly Entry[])[],
  decide: (entries: readonly Entry[]) => Promise<Outcome[]>,
): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  const taken: [Entry, Outcome][] = [];
  for (const run of runs) {
    // A charge that may have to go back is made as a permit's is.
    const entries = run === runs.at(-1) ? run : run.map((entry) => ({ ...entry, call: { ...entry.call, mode: HOLD } }));
    let results: Outcome[];
    try {
      results = await decide(entries);
    } catch (error) {
      // A shadow entry never refuses the rest, nor sends them to the outage policy.
      if (outcomes.length > 0 && run[0].call.isShadow) break;
      // The caller has waited long enough, so this is not awaited.
      giveBack(taken);
      throw error;
    }
    const stops = (outcome: Outcome, index: number): boolean =>
      outcome.verdict === NEEDS_PERMIT || (outcome.verdict !== ALLOWED && !run[index].call.isShadow);
    const isCharged = !results.some(stops);
    results.forEach((outcome, index) => {
      if (isCharged && outcome.verdict === ALLOWED) taken.push([run[index], outcome]);
      if (run[index].call.mode === CONSUME && outcome.plan.hasConcurrency) outcome.verdict = NEEDS_PERMIT;
    });
    outcomes.push(...results);
    if (results.some(stops)) {
      await giveBack(taken);
      break;
    }
  }
  return outcomes;
}

/** Never rejects: a charge that cannot go back stays, which allows less and never more. */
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
