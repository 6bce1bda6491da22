// What a driver must get right when updates overlap.

import type { Write } from '../driver.ts';
import { demand, lasting, type Trial, type Values } from './trial.ts';

const RACERS = 8;
const ROUNDS = 5;

type Change = (values: Values, nowMs: number) => Write[];

const countIn = (value: Uint8Array | undefined): number => value?.[0] ?? 0;
const addOne: Change = (values, nowMs) => values.map((value) => lasting(Uint8Array.of(countIn(value) + 1), nowMs));

/** Starts all the updates at once, shared among the drivers, and waits for all of them. */
async function race(trial: Trial, updateOf: (racer: number) => [string[], Change]): Promise<void> {
  const drivers = await trial.rivals();
  const updates = Array.from({ length: RACERS }, async (_, racer) =>
    drivers[racer % drivers.length].update(...updateOf(racer)),
  );
  for (const update of await Promise.allSettled(updates)) if (update.status === 'rejected') throw update.reason;
}

async function expectCounts(trial: Trial, ids: string[], expected: number): Promise<void> {
  for (const count of (await trial.read(ids)).map(countIn)) {
    demand(count === expected, `after ${expected} overlapping updates that each added 1, the count was ${count}`);
  }
}

export const RACES: Record<string, (trial: Trial) => Promise<void>> = {
  async 'update must be atomic'(trial) {
    const ids = trial.ids('count');
    await trial.write(ids, [Uint8Array.of(0)]);
    for (let round = 0; round < ROUNDS; round++) await race(trial, () => [[...ids], addOne]);
    await expectCounts(trial, ids, ROUNDS * RACERS);
  },

  async 'update must be atomic on an id that is absent, which a row lock does not cover'(trial) {
    for (let round = 0; round < ROUNDS; round++) {
      const ids = trial.ids(`new-${round}`);
      await race(trial, () => [[...ids], addOne]);
      await expectCounts(trial, ids, RACERS);
    }
  },

  async 'update must be atomic over all of its ids, in any order, with no deadlock'(trial) {
    const ids = trial.ids('left', 'middle', 'right');
    for (let round = 0; round < ROUNDS; round++) {
      // Only the last run of a `change` counts: a driver may discard the others.
      const seen: number[][] = [];
      await race(trial, (racer) => [
        racer % 4 < 2 ? [...ids] : [...ids].reverse(),
        (values, nowMs) => {
          seen[racer] = values.map(countIn);
          return addOne(values, nowMs);
        },
      ]);
      demand(
        seen.every((counts) => new Set(counts).size === 1),
        "an update saw half of another's writes",
      );
    }
    await expectCounts(trial, ids, ROUNDS * RACERS);
  },

  async 'update must be atomic over the ids that it keeps, too'(trial) {
    for (let round = 0; round < ROUNDS; round++) {
      const ids = trial.ids(...Array.from({ length: RACERS }, (_, racer) => `claim-${round}-${racer}`));
      const claim =
        (racer: number): Change =>
        (values, nowMs) => {
          const isFirst = values.every((value) => value === undefined);
          return ids.map((_, index) => (isFirst && index === racer ? lasting(Uint8Array.of(1), nowMs) : 'keep'));
        };
      await race(trial, (racer) => [[...ids], claim(racer)]);
      const count = (await trial.read(ids)).filter(Boolean).length;
      demand(count === 1, `${count} overlapping updates each wrote an id as the first to find them all absent`);
    }
  },
};
