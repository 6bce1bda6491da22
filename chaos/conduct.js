import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { clientNamed } from '../test/support/clients.js';
import { startRedis } from '../test/support/redis-server.js';
import { startProxy } from '../test/support/tcp-proxy.js';
import { FAULTS, schedule } from './faults.js';
import { KEYS, limitersOn, WORKER_CLIENTS } from './setup.js';

/** What Redis holds for each key. */
async function audit(server) {
  const { client, close } = await clientNamed('ioredis 6').connect(server);
  const { rated, placed, plain } = limitersOn(client, '1m');
  const auditKey = async (key) => ({
    key,
    callLog: await rated.history(key),
    permitLog: await placed.history(key),
    placesHeld: (await placed.peek(key)).limits[0].used,
    plainUsed: (await plain.peek(key)).limits[0].used,
  });
  return Promise.all(KEYS.map(auditKey)).finally(close);
}

function startWorker(index, { host, port, url }) {
  const worker = fork(new URL('worker.js', import.meta.url), [index, JSON.stringify({ host, port, url })]);
  // Such as an unhandled rejection. The servers end with this process.
  return worker.on('exit', (code) => {
    if (code !== 0) throw new Error(`The ${WORKER_CLIENTS[index]} worker died.`);
  });
}

/** Runs the fleet through `seconds` of faults and a calm after them, and gives what the judges take. */
export async function conduct({ seed, seconds }) {
  const server = await startRedis();
  const proxy = await startProxy(server);
  const lives = [];
  const workers = WORKER_CLIENTS.map((_, index) => startWorker(index, proxy));
  const hearFromAll = () => Promise.all(workers.map(async (worker) => (await once(worker, 'message'))[0]));
  function askAll(command) {
    for (const worker of workers) worker.send(command);
    return hearFromAll();
  }

  // The logs die with the server, so they are read first, with every permit ended and the workers kept out.
  async function auditAndKill() {
    await askAll('endPermits');
    proxy.requests.hold();
    await sleep(50);
    lives.push(await audit(server));
    await server.kill();
    proxy.requests.release();
    await askAll('takePermits');
  }

  await hearFromAll();
  const startedAt = Date.now();
  await askAll('start');

  for (const { name, calmMs, durationMs } of schedule(seed)) {
    if (Date.now() + calmMs > startedAt + seconds * 1000) break;
    await sleep(calmMs);
    console.log(`${((Date.now() - startedAt) / 1000).toFixed(1).padStart(6)} s  ${name}`);
    await FAULTS[name]({ server, proxy, auditAndKill }, durationMs);
  }

  const reports = await askAll('stop');
  for (const worker of workers) worker.disconnect();
  lives.push(await audit(server));
  await Promise.all([proxy.stop(), server.stop()]);
  return { reports, lives };
}
