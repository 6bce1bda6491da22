import { fork } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished } from 'vitest';
import { urlOf } from '../support/postgres-server.js';
import { newTable } from './harness.js';

/** Starts worker.js. `race()` resolves with its results. */
export async function startWorker(url, settings) {
  const child = fork(new URL('worker.js', import.meta.url), [JSON.stringify({ url, timeout: '30s', ...settings })], {
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  let errors = '';
  child.stderr.on('data', (chunk) => {
    errors += chunk;
  });
  const exit = once(child, 'exit');
  const ended = exit.then(() => Promise.reject(new Error(`A worker ended:\n${errors}`)));
  ended.catch(() => {});
  const answer = async () => (await Promise.race([once(child, 'message'), ended]))[0];
  await answer();
  return {
    child,
    race() {
      child.send('race');
      return answer();
    },
    async end() {
      child.disconnect();
      expect(await exit, errors).toEqual([0, null]);
    },
  };
}

/** A process for each client's name starts on a table that is not there yet. Each unit of the limit goes to just one. */
export async function expectExactRace(server, names, limit = 1000) {
  const table = newTable();
  const workers = await Promise.all(names.map((name) => startWorker(urlOf(server), { name, table, limit })));
  const results = await Promise.all(workers.map((worker) => worker.race()));
  expect(results.map(({ degradedCount }) => degradedCount)).toEqual(names.map(() => 0));
  const remainders = results.flatMap((result) => result.remainders).sort((a, b) => a - b);
  expect(remainders).toEqual(Array.from({ length: limit }, (_, index) => index));
  await Promise.all(workers.map((worker) => worker.end()));
}
