// One process of a fleet, which races for one key when its parent says so.
import { createLimiter, fixedWindow } from 'headgate';
import { postgresStore } from 'headgate/postgres';
import { NETWORK_CLIENTS } from './clients.js';

const { name, url, table, limit, timeout } = JSON.parse(process.argv[2]);
const { client, close } = await NETWORK_CLIENTS[name](url);
const limiter = createLimiter({
  name: 'test',
  limits: fixedWindow({ limit, per: '1d', align: 'first-call' }),
  store: postgresStore({ client, table, timeout }),
  onStoreError: 'deny',
});
let isStopped = false;

/** Calls from ten loops until it is refused or stopped. Gives what remained after each call that passed. */
async function race() {
  const result = { remainders: [], degradedCount: 0 };
  async function loop() {
    while (!isStopped) {
      const { allowed, degraded, remaining } = await limiter.tryConsume('k');
      if (allowed) result.remainders.push(remaining);
      else if (!degraded) return;
      else {
        result.degradedCount++;
        await new Promise((resolve) => setTimeout(resolve, 20));
      }
    }
  }
  await Promise.all(Array.from({ length: 10 }, loop));
  return result;
}

process.on('message', async (message) => {
  if (message === 'race') process.send(await race());
  else isStopped = true;
});
// No `process.exit`: the store must hold nothing open.
process.on('disconnect', () => {
  isStopped = true;
  close();
});
process.send('ready');
