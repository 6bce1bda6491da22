import { fork } from 'node:child_process';
import { once } from 'node:events';
import { startUpstream } from './upstream.js';

const NAMES = ['a', 'b', 'c', 'd'];

/** Runs four workers until the API has accepted `windows` times its limit, and reports what the API saw. */
export async function runFleet({
  redisUrl,
  limit = 300,
  perMs = 5000,
  jitterMs = 100,
  windows = 3,
  worker = new URL('worker.js', import.meta.url),
}) {
  const upstream = await startUpstream({ limit, perMs });
  const settings = { redisUrl, upstreamUrl: upstream.url, limit, perMs, jitterMs };
  const workers = NAMES.map((name) => fork(worker, [JSON.stringify({ ...settings, name })], { execArgv: [] }));
  const exits = workers.map((child) => once(child, 'exit'));
  const unlessOneDies = (promise) =>
    Promise.race([promise, Promise.race(exits).then(() => Promise.reject(new Error('A worker ended early.')))]);
  try {
    await unlessOneDies(Promise.all(workers.map((child) => once(child, 'message'))));
    for (const child of workers) child.send('start');
    await unlessOneDies(upstream.untilAccepted(windows * limit));
    return summarise(upstream, { limit, perMs });
  } finally {
    for (const child of workers) child.kill();
    await Promise.all(exits);
    upstream.stop();
  }
}

function summarise({ accepted, refused }, { limit, perMs }) {
  // At the full allowance, each job comes exactly one period after the job `limit` places before it.
  const spansMs = accepted.slice(limit).map((job, index) => job.at - accepted[index].at);
  return {
    jobs: accepted.length,
    refused: refused.length,
    allowanceUsed: (perMs * spansMs.length) / spansMs.reduce((sum, ms) => sum + ms, 0),
    jobsByWorker: NAMES.map((name) => accepted.filter((job) => job.worker === name).length),
  };
}
