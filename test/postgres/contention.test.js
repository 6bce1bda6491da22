import { tryConsumeAll } from 'headgate';
import { describe, expect, it, vi } from 'vitest';
import { atOnce, countAllowed } from '../suite/kit.js';
import { NETWORK_CLIENTS, POOLS } from './clients.js';
import {
  connect,
  countBackends,
  driverOn,
  limiterOn,
  newTable,
  sharedPostgres,
  usedOf,
  withConflict,
} from './harness.js';
import { expectExactRace } from './processes.js';

const server = sharedPostgres({ default_transaction_isolation: 'serializable', deadlock_timeout: '10ms' });

const addOne = (values) =>
  values.map((value) => ({ bytes: Uint8Array.of((value?.[0] ?? 0) + 1), expiresAtMs: Infinity }));
const countIn = async (table) => (await server.query(`SELECT get_byte(value, 0) AS count FROM ${table}`))[0].count;

it('four processes admit exactly the limit', () => expectExactRace(server, Object.keys(NETWORK_CLIENTS)));

it('joint decisions on old and new keys, in any order, neither deadlock nor fail', async () => {
  const table = newTable();
  const limiters = [];
  for (const name of Object.keys(NETWORK_CLIENTS)) {
    limiters.push(limiterOn((await connect(server, name)).client, { table }));
    await limiters.at(-1).peek('k');
  }
  const rounds = 15;
  const keysOf = (round) => ['a', 'b', `new${round}`, 'c', `0new${round}`];
  const logged = server.log.length;
  await atOnce(limiters.length, async (index) => {
    for (let round = 0; round < rounds; round++) {
      const keys = index % 2 === 0 ? keysOf(round) : keysOf(round).reverse();
      keys.push(...keys.splice(0, (index + round) % keys.length));
      await tryConsumeAll(keys.map((key) => ({ limiter: limiters[index], key })));
    }
  });
  expect(await Promise.all(keysOf(7).map((key) => usedOf(limiters[0], key)))).toEqual([60, 60, 4, 60, 4]);
  expect(server.log.slice(logged)).not.toMatch(/ERROR/);
});

it('calls that wait together share one connection and two round trips, and refusals one', async () => {
  const { client } = await connect(server);
  let query;
  client.on('connect', (connection) => {
    query = vi.spyOn(connection, 'query');
  });
  const limiter = limiterOn(client, { limit: 100 });
  const tripsOfBurst = async (allowedCount) => {
    query.mockClear();
    expect(countAllowed(await atOnce(500, (index) => limiter.tryConsume(`k${index % 4}`)))).toBe(allowedCount);
    return query.mock.calls.filter(([{ text }]) => !text.includes('swept')).length;
  };
  await limiter.peek('k');
  expect([await tripsOfBurst(400), await tripsOfBurst(0)]).toEqual([2, 1]);
  await atOnce(3000, (index) => limiter.tryConsume(`many${index}`));
  expect([client.totalCount, client.idleCount]).toEqual([1, 1]);
});

describe('a process whose event loop stalls in an update', () => {
  /** Adds 1 to a count of 1, and stalls for longer than a pool's locks may be held, in that run of `change`. */
  async function stallIn(name, stalledRun) {
    const table = newTable();
    const { client } = await connect(server, name);
    await driverOn(client, table).update(['k'], addOne);
    const driver = driverOn(client, table, 30_000);
    let runCount = 0;
    const start = () =>
      driver.update(['k'], (values) => {
        if (++runCount === stalledRun) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1300);
        return addOne(values);
      });
    await (stalledRun === 1 ? start() : withConflict(server, table, start));
    expect(await countIn(table)).toBe(2);
    await driver.update(['k'], addOne);
    expect(await countIn(table)).toBe(3);
    expect(await countBackends(server, "state LIKE 'idle in%'")).toBe(0);
    return runCount;
  }

  it('holds no lock if there was no conflict', async () => expect(await stallIn('a pg Pool', 1)).toBe(1));

  it.each(Object.keys(POOLS))('loses its locks, and tries again: %s', async (name) => {
    expect(await stallIn(name, 2)).toBe(3);
  });

  it('keeps a single connection', async () => expect(await stallIn('a pg Client', 2)).toBe(2));
});

it.each(Object.keys(NETWORK_CLIENTS))('a change that throws under locks is rolled back: %s', async (name) => {
  const table = newTable();
  const driver = driverOn((await connect(server, name)).client, table);
  await driver.update(['k'], addOne);
  let runCount = 0;
  const change = (values) => (++runCount === 1 ? addOne(values) : expect.unreachable('on purpose'));
  await expect(withConflict(server, table, () => driver.update(['k', 'new'], change))).rejects.toThrow('on purpose');
  expect(await countBackends(server, "state LIKE 'idle in%'")).toBe(0);
  expect((await driver.list('')).ids).toEqual(['k']);
  await driver.update(['k'], addOne);
  expect(await server.query(`SELECT value FROM ${table} WHERE id = 'k'`)).toEqual([{ value: Buffer.of(2) }]);
});
