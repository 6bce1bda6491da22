import { expect, it, onTestFinished } from 'vitest';
import { startPgBouncer, urlOf } from '../support/postgres-server.js';
import { startProxy } from '../support/tcp-proxy.js';
import { until } from '../support/until.js';
import { NETWORK_CLIENTS } from './clients.js';
import { faultTests, isQuick } from './faults.js';
import { connect, countBackends, limiterOn, newTable, sharedPostgres, usedOf } from './harness.js';
import { expectExactRace, startWorker } from './processes.js';

const server = sharedPostgres();
const NAMES = Object.keys(NETWORK_CLIENTS);

for (const name of NAMES) faultTests(server, name, (fault) => name !== 'a pg Pool' || !isQuick(fault));

it("a pg Pool's connection is closed if the server stays silent, and few more are asked for", async () => {
  const proxy = await startProxy(server);
  onTestFinished(() => proxy.stop());
  const { client } = await connect(proxy);
  const limiter = limiterOn(client, { timeout: 200 });
  await until('the store answers', () => limiter.peek('k'));
  let isRemoved = false;
  client.on('remove', () => {
    isRemoved = true;
  });
  proxy.replies.hold();
  const endMs = performance.now() + 3500;
  await until('it has been silent for a while', () => limiter.peek('k').catch(() => performance.now() > endMs));
  expect(isRemoved).toBe(true);
  expect(client.totalCount + client.waitingCount).toBeLessThanOrEqual(2);
  proxy.replies.release();
  await until('the store is back', () => limiter.peek('k'));
});

it('four processes behind PgBouncer admit exactly the limit', async () => {
  const bouncer = await startPgBouncer(server);
  onTestFinished(bouncer.stop);
  await expectExactRace(bouncer, NAMES);
});

it.each(NAMES)('a process that freezes with a row locked holds others up briefly: %s', async (name) => {
  const [table, limit] = [newTable(), 1e9];
  const limiter = limiterOn((await connect(server)).client, { table, limit });
  await limiter.peek('k');
  const worker = await startWorker(urlOf(server), { name, table, limit, timeout: 500 });
  const race = worker.race();
  let ownCount = 0;
  async function consume() {
    await limiter.tryConsume('k');
    ownCount++;
  }
  await until('the worker is frozen with the row locked', async () => {
    worker.child.kill('SIGCONT');
    for (let call = 0; call < 5; call++) await consume();
    worker.child.kill('SIGSTOP');
    return countBackends(server, "state = 'idle in transaction' AND backend_xid IS NOT NULL");
  });
  const startMs = performance.now();
  await consume();
  expect(performance.now() - startMs).toBeLessThan(name === 'a pg Client' ? 8000 : 3000);

  const usedWhileFrozen = await usedOf(limiter);
  worker.child.kill('SIGCONT');
  if (name !== 'a pg Client') await expect.poll(() => usedOf(limiter)).toBeGreaterThan(usedWhileFrozen);
  worker.child.send('stop');
  const { remainders } = await race;
  expect(new Set(remainders).size).toBe(remainders.length);
  expect(await usedOf(limiter)).toBe(ownCount + remainders.length);
  await worker.end();
});
