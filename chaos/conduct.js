import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { clientNamed } from '../test/support/clients.js';
import { startRedis } from '../test/support/redis-server.js';
import { startProxy } from '../test/support/tcp-proxy.js';
import { FAULTS, schedule } from './faults.js';
import { KEYS, limiterOn, WORKER_CLIENTS } from './setup.js';

async function readLogs(server) {
  const { client, close } = await clientNamed('ioredis 6').connect(server);
  const limiter = limiterOn(client, '1m');
  return Promise.all(KEYS.map((key) => limiter.history(key))).finally(close);
}

function startWorker(index, { host, port, url }) {
  const worker = fork(new URL('worker.js', import.meta.url), [index, JSON.stringify({ host, port, url })]);
  // Such as an unhandled rejection. The servers end with this process.
  return worker.on('exit', (code) => {
    if (code !== 0) throw new Error(`The ${WORKER_CLIENTS[index]} worker died.`);
  });
}

/** Runs the fleet through `seconds` of faults and a calm after them, and gives what `judge` takes. */
export async function conduct({ seed, seconds }) {
  const server = await startRedis();
  const proxy = await startProxy(server);
  const lives = [];
  // The logs die with the server, so they are read first, with the workers kept out.
  async function auditAndKill() {
    proxy.requests.hold();
    await sleep(50);
    lives.push(await readLogs(server));
    await server.kill();
    proxy.requests.release();
  }

  const workers = WORKER_CLIENTS.map((_, index) => startWorker(index, proxy));
  const hearFromAll = () => Promise.all(workers.map(async (worker) => (await once(worker, 'message'))[0]));
  await hearFromAll();
  const startedAt = Date.now();
  for (const worker of workers) worker.send('start');

  for (const { name, calmMs, durationMs } of schedule(seed)) {
    if (Date.now() + calmMs > startedAt + seconds * 1000) break;
    await sleep(calmMs);
    console.log(`${((Date.now() - startedAt) / 1000).toFixed(1).padStart(6)} s  ${name}`);
    await FAULTS[name]({ server, proxy, auditAndKill }, durationMs);
  }

  for (const worker of workers) worker.send('stop');
  const reports = await hearFromAll();
  for (const worker of workers) worker.disconnect();
  lives.push(await readLogs(server));
  await Promise.all([proxy.stop(), server.stop()]);
  return { reports, lives };
}
