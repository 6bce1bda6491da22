// One process of the fleet: calls at a steady pace, whatever Redis does, and reports every call at the end.
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { clientNamed } from '../test/support/clients.js';
import { Permits } from './permits.js';
import { KEYS, limitersOn, TIMEOUT_MS, WORKER_CLIENTS } from './setup.js';

const CALLS_PER_TICK = 10;
const PERMITS_PER_TICK = 2;
const TICK_MS = 10;
// Clients back off for some seconds before they reconnect.
const MAX_RECOVERY_MS = 20_000;

const worker = Number(process.argv[2]);
const { client } = await clientNamed(WORKER_CLIENTS[worker]).connect(JSON.parse(process.argv[3]));
const { store, ...limiters } = limitersOn(client);
for (const limiter of Object.values(limiters)) limiter.on('degraded', () => {});
process.on('disconnect', () => process.exit());

const calls = [];
function call() {
  const record = { id: `w${worker}.${calls.length}`, worker, key: KEYS[calls.length % KEYS.length], at: Date.now() };
  calls.push(record);
  limiters.rated.tryConsume(record.key, { label: record.id }).then(({ allowed, degraded }) => {
    Object.assign(record, { allowed, degraded, tookMs: Date.now() - record.at });
  });
}

async function returnsToRedis() {
  for (const giveUpAt = Date.now() + MAX_RECOVERY_MS; Date.now() < giveUpAt; ) {
    const from = calls.length;
    await sleep(1000);
    const answered = calls.slice(from).filter(({ tookMs }) => tookMs !== undefined);
    if (answered.length > 0 && !answered.some(({ degraded }) => degraded)) return true;
  }
  return false;
}

const permits = new Permits(limiters, worker);
const stalls = monitorEventLoopDelay();
let isTakingPermits = true;
let isBack = true;
let load;

const COMMANDS = {
  start() {
    stalls.enable();
    load = setInterval(() => {
      for (let count = 0; count < CALLS_PER_TICK; count++) call();
      for (let count = 0; isTakingPermits && count < PERMITS_PER_TICK; count++) permits.take();
    }, TICK_MS);
  },
  takePermits() {
    isTakingPermits = true;
  },
  async endPermits() {
    isTakingPermits = false;
    await permits.ended();
    isBack = (await returnsToRedis()) && isBack;
    // The other calls keep arriving, and the store is used again afterwards.
    await store.close();
  },
  async stop() {
    await COMMANDS.endPermits();
    clearInterval(load);
    await sleep(2 * TIMEOUT_MS);
    return { calls, permits: permits.records, isBack, stallMs: Math.round(stalls.max / 1e6) };
  },
};

process.on('message', async (command) => process.send((await COMMANDS[command]()) ?? 'done'));
process.send('ready');
