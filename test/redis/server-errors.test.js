import { manualClock } from 'headgate';
import { afterEach, describe, expect, vi } from 'vitest';
import { freePort, startRedis } from '../support/redis-server.js';
import { countAllowed, Ledger, limiterOn, PATIENT, test, times, untilOnRedis, watch } from './harness.js';

// Servers word and time these errors differently, so `npm run test:servers` runs this file on each.

afterEach(() => vi.restoreAllMocks());

function captureWarnings() {
  const warnings = [];
  vi.spyOn(console, 'warn').mockImplementation((...parts) => warnings.push(parts.join(' ')));
  return warnings;
}

const faults = {
  'out of memory': {
    cause: /OOM|maxmemory/,
    start: (server) => server.command('CONFIG', 'SET', 'maxmemory', 1),
    end: (server) => server.command('CONFIG', 'SET', 'maxmemory', 0),
  },
  'read-only': {
    cause: /READONLY|read only/,
    start: async (server) => server.command('REPLICAOF', '127.0.0.1', await freePort()),
    end: (server) => server.command('REPLICAOF', 'NO', 'ONE'),
  },
  'TIME refused': {
    cause: /TIME.*clock/s,
    start: (server) => server.command('ACL', 'SETUSER', 'default', '-time'),
    end: (server) => server.command('ACL', 'SETUSER', 'default', '+time'),
  },
  'scripts refused': {
    cause: /NOPERM/,
    start: (server) => server.command('ACL', 'SETUSER', 'default', '-evalsha', '-eval'),
    end: (server) => server.command('ACL', 'SETUSER', 'default', '+evalsha', '+eval'),
  },
};

describe.each(Object.entries(faults))('%s', (_, { cause, start, end }) => {
  test.for(['ioredis 6', 'node-redis 6'])(
    '%s: the policy decides, and one warning names the cause',
    async (name, { server, connect }) => {
      const warnings = captureWarnings();
      const limiter = limiterOn(await connect(name, server), { limits: '10/hour', onStoreError: 'deny' });
      await limiter.tryConsume('secret', { cost: 3 });

      await start(server);
      const decisions = [...(await times(100, () => limiter.tryConsume('secret'))), await limiter.tryConsume('other')];
      // Once 7 would have passed the rest are refusals, but of a state that was never stored.
      expect(new Set(decisions.map(({ reason }) => reason))).toEqual(new Set(['unavailable']));
      expect(warnings).toEqual([expect.stringMatching(cause)]);
      expect(warnings[0]).not.toContain('secret');

      await end(server);
      await untilOnRedis(limiter);
      expect((await limiter.peek('secret')).remaining).toBe(7);
      expect(warnings).toHaveLength(1);
    },
  );

  test('a log is left as it was', async ({ server, client }) => {
    const ledger = new Ledger(client, PATIENT);
    await ledger.call();
    await start(server);
    const calls = await times(5, () => ledger.call());
    await end(server);
    await untilOnRedis(ledger.limiter);
    expect(await ledger.charges(calls)).toEqual([0, 0, 0, 0, 0]);
    expect(await ledger.mischarged()).toEqual([]);
  });
});

test('where TIME is refused, the error says to pass a clock, and with one the store works', async ({
  server,
  client,
}) => {
  await faults['TIME refused'].start(server);
  const without = limiterOn(client, { limits: '2/hour' });
  watch(without);
  await expect(without.tryConsume('user')).rejects.toMatchObject({
    code: 'STORE_ERROR',
    message: expect.stringContaining('clock'),
  });

  for (const [prefix, clock] of Object.entries({ real: { now: Date.now }, manual: manualClock() })) {
    const limiter = limiterOn(client, { limits: '2/hour' }, { clock, prefix });
    expect(countAllowed(await times(5, () => limiter.tryConsume('user')))).toBe(2);
  }
});

test.for(['ioredis 6', 'node-redis 6'])(
  '%s with no password: the warning says so',
  async (name, { server, connect }) => {
    const warnings = captureWarnings();
    const client = await connect(name, server);
    const limiter = limiterOn(client, { limits: '10/hour', onStoreError: 'local' });
    await server.command('CONFIG', 'SET', 'requirepass', 'new');
    // RESET logs the connection out.
    await (name === 'ioredis 6' ? client.call('RESET') : client.sendCommand(['RESET']));
    expect((await limiter.tryConsume('user')).degraded).toBe(true);
    expect(warnings).toEqual([expect.stringContaining('NOAUTH')]);
  },
);

test.for(['ioredis 6', 'node-redis 6'])(
  '%s with a wrong password: the warning says so',
  async (name, { own, connect }) => {
    const warnings = captureWarnings();
    const server = await own(startRedis({ password: 'old' }));
    const client = await connect(name, server, { password: 'old' });
    const limiter = limiterOn(client, { limits: '10/hour', onStoreError: 'local' }, { timeout: 2000 });
    await limiter.tryConsume('user');

    const refused = new Promise((resolve) =>
      client.on('error', (error) => /WRONGPASS/.test(error.message) && resolve()),
    );
    await server.command('ACL', 'SETUSER', 'default', '>new');
    const admin = await connect('ioredis 5', server, { password: 'new' });
    await admin.acl('SETUSER', 'default', '<old');
    await admin.client('KILL', 'TYPE', 'normal');
    await refused;
    expect((await limiter.tryConsume('user')).degraded).toBe(true);
    expect(warnings).toEqual([expect.stringMatching(/WRONGPASS|NOAUTH/)]);
  },
);

test('where TIME is refused, a batch is still not charged after its deadline', async ({ server, client }) => {
  await faults['TIME refused'].start(server);
  const ledger = new Ledger(client, { clock: { now: Date.now } });
  await untilOnRedis(ledger.limiter);
  server.freeze();
  const calls = await times(3, () => ledger.call());
  await ledger.outwaitDeadlines();
  server.thaw();
  await untilOnRedis(ledger.limiter);
  expect(await ledger.charges(calls)).toEqual([0, 0, 0]);
});
