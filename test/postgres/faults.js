// Faults on a real server. Each is a test for one kind of client.
import { describe, expect, it, onTestFinished } from 'vitest';
import { atOnce } from '../suite/kit.js';
import { startProxy } from '../support/tcp-proxy.js';
import { until } from '../support/until.js';
import { connect, countBackends, limiterOn, newTable, usedOf, withConflict } from './harness.js';

const TIMEOUT_MS = 500;
/** For a busy machine. Every fault lasts until its calls are answered, so without a timeout they never would be. */
const SLACK_MS = 2500;
const POOL_SIZE = 4;
const WRITE = /RETURNING xmin|txid_current/;
const READ = /encode\(/;

/** A limiter behind a proxy, whose key has a permit that cost 10, and a patient one that looks on. */
async function setup(server, name) {
  const table = newTable();
  const proxy = await startProxy(server);
  onTestFinished(() => proxy.stop());
  const connection = await connect(proxy, name, { max: POOL_SIZE });
  const { client } = connection;
  const limiter = limiterOn(client, { table, timeout: TIMEOUT_MS });
  const onlooker = limiterOn((await connect(server)).client, { table });
  await onlooker.peek('k');
  await until('the store answers', () => limiter.peek('k'));
  const permit = await limiter.tryAcquire('k', { cost: 10 });
  // After a wrong guess the store reads before it writes for a while, so each fault meets the message that it is meant for.
  await limiter.tryConsume('other');
  await onlooker.tryConsume('other');
  await limiter.tryConsume('other');

  return {
    table,
    proxy,
    connection,
    limiter,
    permit,
    async expectFailure(count = 1) {
      const startMs = performance.now();
      const errors = await atOnce(count, () => limiter.tryConsume('k').catch((error) => error));
      expect(errors.map(({ code }) => code)).toEqual(Array(count).fill('STORE_ERROR'));
      expect(performance.now() - startMs).toBeLessThan(TIMEOUT_MS + SLACK_MS);
      return errors[0];
    },
    /** The store is back, the key has just this usage, and the application has all its connections. */
    async expectRecovery(used) {
      await until('the store is back', () => limiter.peek('k'));
      await expect.poll(() => usedOf(onlooker)).toBe(used);
      expect(await limiter.tryConsume('k')).toMatchObject({ remaining: 999 - used });
      await expect.poll(() => countBackends(server, "state <> 'idle'")).toBe(0);
      (await takeAll(connection, name))();
      expect(await usedOf(onlooker)).toBe(used + 1);
    },
  };
}

/** Takes every connection of the pool, and gives a function that returns them. */
async function takeAll({ client }, name) {
  if (name === 'a pg Client') return () => {};
  const taken = await atOnce(POOL_SIZE, () => (client.reserve ? client.reserve() : client.connect()));
  return () => {
    for (const each of taken) each.release();
  };
}

/** Those that leave the connection open. */
const OUTAGES = {
  async 'the server is frozen'({ permit, expectFailure, expectRecovery }, server) {
    server.freeze();
    onTestFinished(server.thaw);
    await expectFailure(20);
    await permit.settle(3);
    server.thaw();
    await expectRecovery(3);
  },

  async 'the server is read-only'({ permit, expectFailure, expectRecovery }, server) {
    async function setReadOnly(value) {
      await server.query(`ALTER SYSTEM SET default_transaction_read_only = ${value}`);
      await server.query('SELECT pg_reload_conf()');
      const read = async () => (await server.query('SHOW transaction_read_only'))[0].transaction_read_only;
      await expect.poll(read).toBe(value);
    }
    onTestFinished(() => setReadOnly('off'));
    await setReadOnly('on');
    expect((await expectFailure(20)).message).toMatch(/read-only transaction/);
    await permit.settle(3);
    await setReadOnly('off');
    await expectRecovery(3);
  },

  async 'the table is locked'({ table, permit, expectFailure, expectRecovery }, server) {
    const { query } = await connect(server, 'a pg Client');
    await query(`BEGIN; LOCK ${table}`);
    await expectFailure(20);
    await permit.settle(3);
    await expect.poll(() => countBackends(server, "wait_event_type = 'Lock'")).toBe(0);
    await query('COMMIT');
    await expectRecovery(3);
  },
};

/** Those that need a pool. */
const LOSSES = {
  async 'the server is killed'({ permit, expectFailure, expectRecovery }, server) {
    await server.kill();
    await expectFailure(20);
    await permit.settle(3);
    await server.restart();
    await expectRecovery(3);
  },

  async 'the server is restarted'({ expectRecovery }, server) {
    await server.restart();
    await expectRecovery(10);
  },

  async 'the pool is exhausted'({ connection, permit, expectFailure, expectRecovery }, _, name) {
    const giveBack = await takeAll(connection, name);
    await expectFailure(20);
    await permit.settle(3);
    giveBack();
    await expectRecovery(3);
  },

  async 'the network swallows a reply, and the connection stays open'({ proxy, expectFailure, expectRecovery }) {
    proxy.replies.hold();
    await expectFailure(20);
    proxy.replies.release();
    await expectRecovery(10);
  },

  async 'the connection is cut before the commit'({ proxy, limiter, expectRecovery }) {
    const cut = proxy.cutNextReply(READ);
    expect(await limiter.tryConsume('k')).toMatchObject({ remaining: 989 });
    await cut;
    await expectRecovery(11);
  },

  async 'the connection is cut after the commit'({ proxy, expectFailure, expectRecovery }) {
    proxy.cutNextReply(WRITE);
    await expectFailure();
    await expectRecovery(11);
  },

  async "the connection is cut after a settle's commit"({ proxy, permit, expectRecovery }) {
    const cut = proxy.cutNextReply(WRITE);
    await Promise.all([permit.settle(25), cut]);
    await expectRecovery(25);
  },

  async "the connection is cut after a permit's commit"({ proxy, limiter, expectRecovery }) {
    proxy.cutNextReply(WRITE);
    await expect(limiter.tryAcquire('k', { cost: 5 })).rejects.toMatchObject({ code: 'STORE_ERROR' });
    // Nobody holds that permit, so its charge is given back.
    await expectRecovery(10);
  },

  async 'the connection is cut under locks, before the commit'({ table, proxy, limiter, expectRecovery }, server) {
    const cut = proxy.cutNextReply(/idle_in_transaction/);
    await Promise.all([withConflict(server, table, () => limiter.tryConsume('k')), cut]);
    await expectRecovery(11);
  },

  async "the connection is cut under locks, after a settle's commit"({ table, proxy, permit, expectRecovery }, server) {
    const cut = proxy.cutNextReply(/; COMMIT\b/);
    await Promise.all([withConflict(server, table, () => permit.settle(25)), cut]);
    await expectRecovery(25);
  },
};

export function faultTests(server, name, isWanted = () => true) {
  const faults = Object.entries(name === 'a pg Client' ? OUTAGES : { ...OUTAGES, ...LOSSES });
  describe(`${name} is answered, charges once and recovers when`, () => {
    it.each(faults.filter(([fault]) => isWanted(fault)))('%s', async (_, run) => {
      await run(await setup(server, name), server, name);
    });
  });
}

/** Those that `npm test` runs, on a pg Pool. */
export const isQuick = (fault) => /is cut|frozen/.test(fault);
