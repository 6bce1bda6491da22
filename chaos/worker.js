// One process of the fleet: calls at a steady pace, whatever Redis does, and reports every call at the end.
import { once } from 'node:events';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { clientNamed } from '../test/support/clients.js';
import { KEYS, limiterOn, TIMEOUT_MS, WORKER_CLIENTS } from './setup.js';

const CALLS_PER_TICK = 10;
const TICK_MS = 10;
// Clients back off for some seconds before they reconnect.
const MAX_RECOVERY_MS = 20_000;

const worker = Number(process.argv[2]);
const { client } = await clientNamed(WORKER_CLIENTS[worker]).connect(JSON.parse(process.argv[3]));
const limiter = limiterOn(client);
limiter.on('degraded', () => {});
process.on('disconnect', () => process.exit());

const calls = [];
function call() {
  const record = { id: `w${worker}.${calls.length}`, worker, key: KEYS[calls.length % KEYS.length], at: Date.now() };
  calls.push(record);
  limiter.tryConsume(record.key, { label: record.id }).then(({ allowed, degraded }) => {
    Object.assign(record, { allowed, degraded, tookMs: Date.now() - record.at });
  });
}

process.send('ready');
await once(process, 'message');
const stalls = monitorEventLoopDelay();
stalls.enable();
const load = setInterval(() => {
  for (let count = 0; count < CALLS_PER_TICK; count++) call();
}, TICK_MS);
await once(process, 'message');

const giveUpAt = Date.now() + MAX_RECOVERY_MS;
let isBack = false;
while (!isBack && Date.now() < giveUpAt) {
  const from = calls.length;
  await sleep(1000);
  const answered = calls.slice(from).filter(({ tookMs }) => tookMs !== undefined);
  isBack = answered.length > 0 && !answered.some(({ degraded }) => degraded);
}
clearInterval(load);
await sleep(2 * TIMEOUT_MS);
process.send({ calls, isBack, stallMs: Math.round(stalls.max / 1e6) });
