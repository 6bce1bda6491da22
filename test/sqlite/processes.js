import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

const WORKER = fileURLToPath(new URL('worker.js', import.meta.url));

/** Starts a job of worker.js on this runtime. `reports` grows as it runs, and `ended` gives its exit code or signal. */
export function startWorker(file, job, settings = {}) {
  const child = spawn(process.execPath, [WORKER, file, job, JSON.stringify(settings)], {
    stdio: ['ignore', 'pipe', 'inherit'],
    env: { ...process.env, NODE_NO_WARNINGS: '1' },
  });
  onTestFinished(() => child.kill('SIGKILL'));
  const reports = [];
  createInterface({ input: child.stdout }).on('line', (line) => reports.push(JSON.parse(line)));
  return { child, reports, ended: once(child, 'close').then(([code, signal]) => signal ?? code) };
}

/** Runs a job to its end, and gives its one report. */
export async function runWorker(file, job, settings) {
  const { reports, ended } = startWorker(file, job, settings);
  const ending = await ended;
  if (ending !== 0) throw new Error(`The job ${job} ended with ${ending}.`);
  return reports[0];
}
