// Counts over time, in a bounded number of steps that widen as the log goes on.

import { floorToMultiple } from '../algorithms/exact.ts';
import { DAY_MS } from '../limits/duration.ts';

const MAX_KEPT_STEPS = 4096;
/** A policy of very many rules gets fewer steps. */
const MAX_KEPT_COUNTS = 2_000_000;
const SECONDS = [1, 2, 5, 10, 15, 30];
const ROUND_STEPS_MS = [
  ...SECONDS.map((seconds) => seconds * 1000),
  ...SECONDS.map((minutes) => minutes * 60_000),
  ...[1, 2, 3, 6, 12].map((hours) => hours * 3_600_000),
  DAY_MS,
];

/** Rows of counts, each with one for every step from `startMs`. */
export interface Steps {
  readonly startMs: number;
  readonly stepMs: number;
  readonly rows: readonly number[][];
}

export class Timeline {
  #steps: Steps;
  readonly #maxSteps: number;
  #index = -1;
  #stepEndMs = -Infinity;

  constructor(rowCount: number) {
    this.#maxSteps = Math.min(MAX_KEPT_STEPS, Math.floor(MAX_KEPT_COUNTS / rowCount));
    this.#steps = { startMs: 0, stepMs: ROUND_STEPS_MS[0], rows: Array.from({ length: rowCount }, () => []) };
  }

  /** Sets the time of the counts that follow. It must not go back. */
  moveTo(timeMs: number): void {
    if (timeMs < this.#stepEndMs) return;
    if (this.#index < 0) this.#steps = { ...this.#steps, startMs: floorToMultiple(timeMs, this.#steps.stepMs) };
    this.#steps = fitted(this.#steps, this.#maxSteps, timeMs);
    const { startMs, stepMs, rows } = this.#steps;
    this.#index = Math.floor((timeMs - startMs) / stepMs);
    this.#stepEndMs = startMs + (this.#index + 1) * stepMs;
    for (const row of rows) while (row.length <= this.#index) row.push(0);
  }

  count(row: number): void {
    this.#steps.rows[row][this.#index]++;
  }

  get steps(): Steps {
    return this.#steps;
  }
}

/** The same counts in the shortest round steps of which `maxSteps`, 2 or more, reach `lastMs`. */
export function fitted(steps: Steps, maxSteps: number, lastMs = lastStartOf(steps)): Steps {
  const fits = (stepMs: number): boolean => Math.floor(lastMs / stepMs) - Math.floor(steps.startMs / stepMs) < maxSteps;
  if (fits(steps.stepMs)) return steps;
  let stepMs = ROUND_STEPS_MS.find((ms) => ms % steps.stepMs === 0 && fits(ms)) ?? Math.max(DAY_MS, steps.stepMs);
  while (!fits(stepMs)) stepMs *= 2;
  const startMs = floorToMultiple(steps.startMs, stepMs);
  const rows = steps.rows.map((row) => {
    const merged: number[] = [];
    row.forEach((count, index) => {
      const at = Math.floor((steps.startMs + index * steps.stepMs - startMs) / stepMs);
      merged[at] = (merged[at] ?? 0) + count;
    });
    return merged;
  });
  return { startMs, stepMs, rows };
}

const lastStartOf = ({ startMs, stepMs, rows }: Steps): number => startMs + (rows[0].length - 1) * stepMs;
