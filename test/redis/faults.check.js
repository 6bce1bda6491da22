import { describe } from 'vitest';
import { clients } from '../support/clients.js';
import { keepCalling, Ledger, PATIENT, patiently, test, times, untilOnRedis } from './harness.js';

// Each fault is mended only after the calls have been answered, so a call that waited for Redis would hang the test.
// An unhandled rejection fails the run.

const names = clients.filter(({ topology }) => topology === 'standalone').map(({ name }) => name);
const allDegraded = (calls) => calls.every((call) => call.degraded && call.allowed);

async function warmLedger(client, options) {
  const ledger = new Ledger(client, options);
  await untilOnRedis(ledger.limiter);
  return ledger;
}

describe.concurrent.each(names)('%s', (name) => {
  test('killed, then restarted empty', async ({ server, connect, expect }) => {
    const ledger = await warmLedger(await connect(name, server));
    await server.kill();
    const calls = [...(await times(100, () => ledger.call())), await ledger.call(), await ledger.call()];
    expect(allDegraded(calls)).toBe(true);
    await ledger.outwaitDeadlines();

    await server.restart();
    await untilOnRedis(ledger.limiter);
    expect(await ledger.charges(calls)).toEqual(calls.map(() => 0));
    expect(ledger.seen.events.slice(-2)).toEqual(['degraded', 'recovered']);
  });

  test('frozen with 200 calls made', async ({ server, connect, expect }) => {
    const ledger = await warmLedger(await connect(name, server));
    server.freeze();
    const calls = await times(200, (index) => ledger.call(`user${index % 5}`));
    expect(allDegraded(calls)).toBe(true);
    await ledger.outwaitDeadlines();

    server.thaw();
    await untilOnRedis(ledger.limiter);
    expect(await ledger.charges(calls)).toEqual(calls.map(() => 0));
  });

  test('requests delayed past their deadline', async ({ proxy, connect, expect }) => {
    const ledger = await warmLedger(await connect(name, proxy));
    proxy.requests.hold();
    const calls = await times(20, () => ledger.call());
    expect(allDegraded(calls)).toBe(true);
    await ledger.outwaitDeadlines();

    proxy.requests.release();
    await untilOnRedis(ledger.limiter);
    expect(await ledger.charges(calls)).toEqual(calls.map(() => 0));
  });

  test('reply delayed', async ({ proxy, connect, expect }) => {
    const ledger = await warmLedger(await connect(name, proxy));
    proxy.replies.hold();
    expect(allDegraded(await times(20, () => ledger.call()))).toBe(true);

    proxy.replies.release();
    await untilOnRedis(ledger.limiter);
    await ledger.call();
    expect(await ledger.mischarged()).toEqual([]);
  });

  test('reply cut off: a cost of 10 is charged once', async ({ proxy, connect, expect }) => {
    const ledger = await warmLedger(await connect(name, proxy), PATIENT);
    const [call] = await Promise.all([ledger.call('user', 10), proxy.cutNextReply()]);
    expect(call.allowed).toBe(true);
    // These clients send the batch again, and get the reply that it first had.
    if (/^io|Upstash/.test(name)) expect(call.degraded).toBe(false);

    await untilOnRedis(ledger.limiter);
    expect((await ledger.limiter.peek('user')).limits[0].used).toBe(10);
  });

  test('reply cut off: a refund is given once', async ({ proxy, connect, expect }) => {
    const { limiter } = await warmLedger(await connect(name, proxy), PATIENT);
    const limits = { algorithm: 'fixedWindow', limit: 100, per: 3_600_000, align: 'first-call' };
    await limiter.tryConsume('user', { limits, cost: 30 });
    const permit = await limiter.tryAcquire('user', { limits, cost: 10 });
    await Promise.all([permit.refund(), proxy.cutNextReply()]);

    await untilOnRedis(limiter);
    expect((await limiter.peek('user', { limits })).remaining).toBe(70);
  });

  test('connections dropped under load', async ({ proxy, connect, expect }) => {
    const ledger = await warmLedger(await connect(name, proxy));
    const load = keepCalling(() => times(70, (index) => ledger.call(`user${index % 3}`)));
    for (let cut = 0; cut < 2; cut++) {
      await proxy.cutNextReply();
      await untilOnRedis(ledger.limiter);
    }
    await load.stop();
    expect(await ledger.mischarged()).toEqual([]);
  });

  test('scripts flushed between calls', async ({ server, connect, expect }) => {
    const ledger = await warmLedger(await connect(name, server, patiently(name)), PATIENT);
    await server.command('SCRIPT', 'FLUSH');
    const calls = await times(200, () => ledger.call());
    expect(calls.filter((call) => call.degraded)).toEqual([]);
    expect(await ledger.mischarged()).toEqual([]);
  });

  test('frozen when the store is made', async ({ server, connect, expect }) => {
    const client = await connect(name, server);
    server.freeze();
    const ledger = new Ledger(client);
    const calls = await times(20, () => ledger.call());
    expect(allDegraded(calls)).toBe(true);
    await ledger.outwaitDeadlines();

    server.thaw();
    await untilOnRedis(ledger.limiter);
    expect(await ledger.charges(calls)).toEqual(calls.map(() => 0));
  });
});
