import { expect } from 'vitest';
import { clients } from '../support/clients.js';
import { startSentinel } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { keepCalling, Ledger, test, times, untilOnRedis } from './harness.js';

test('every Sentinel client lives through a failover under load', async ({ own, connect }) => {
  const servers = await own(startSentinel());
  const ledgers = new Map();
  for (const { name } of clients.filter(({ topology }) => topology === 'sentinel')) {
    const ledger = new Ledger(await connect(name, servers), { prefix: name });
    await untilOnRedis(ledger.limiter, 'before');
    ledgers.set(name, ledger);
  }
  const offsetOf = async (server) => Number(/master_repl_offset:(\d+)/.exec(await server.command('INFO'))[1]);
  const offset = await offsetOf(servers.master);
  await until('the replica has caught up', async () => (await offsetOf(servers.replica)) >= offset);

  const loads = [...ledgers.values()].map((ledger) => keepCalling(() => times(2, () => ledger.call())));
  await until('all are under load', () => loads.every(({ results }) => results.length > 3));
  await servers.master.kill();
  await until('all have met the outage', () => loads.every(({ results }) => results.at(-1)[0].degraded));
  await until('all are back', () => loads.every(({ results }) => !results.at(-1)[0].degraded), 50_000);

  const calls = await Promise.all(loads.map((load) => load.stop()));
  for (const [index, [name, ledger]] of [...ledgers].entries()) {
    // The last writes may be lost with the master, so a charge can be missing, but none can be doubled.
    expect(new Set(await ledger.charges(calls[index])), name).toEqual(new Set([0, 1]));
    expect((await ledger.limiter.history('before')).length, name).toBeGreaterThan(0);
    expect(ledger.seen.events.at(-1), name).toBe('recovered');
  }
});
