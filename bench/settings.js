// What the environment may change about a run.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { buildRelease } from '../test/package/release.js';

const { BENCH_ROUNDS, BENCH_ROWS, BENCH_BASELINE, BENCH_CLIENT } = process.env;

function roundsFrom(text) {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new Error(
    `BENCH_ROUNDS must be a whole number from 1, but is '${text}'. For a short run, write BENCH_ROUNDS=3.`,
  );
}

function distFrom(text) {
  if (text === 'release') return buildRelease();
  if (existsSync(join(text, 'index.js'))) return resolve(text);
  throw new Error(`BENCH_BASELINE must be 'release' or a build's dist folder, but '${text}' holds no index.js.`);
}

export const SETTINGS = { rounds: BENCH_ROUNDS ? roundsFrom(BENCH_ROUNDS) : 9, roundMs: 300 };
/** Only such a run's figures are published. */
export const IS_STANDARD = !BENCH_ROUNDS && !BENCH_ROWS && !BENCH_BASELINE && !BENCH_CLIENT;

const baselineDist = BENCH_BASELINE && distFrom(BENCH_BASELINE);

/** The rows to measure: the peers, those that BENCH_ROWS chooses, and after each of headgate's the baseline's. */
export function chosenRows(rows) {
  return rows
    .filter(({ label, isPeer }) => isPeer || label.includes(BENCH_ROWS ?? ''))
    .flatMap((row) => {
      if (!baselineDist || row.library !== 'headgate' || row.hasNoBaseline) return [row];
      if (row.sql && !existsSync(join(baselineDist, 'store.js'))) return [row];
      const { target, cpuTarget, timeTarget, label, ...same } = row;
      // Its own prefix keeps the two builds' records apart.
      return [row, { ...same, label: label.replace('headgate', 'baseline'), baselineDist, prefix: 'bl' }];
    });
}
