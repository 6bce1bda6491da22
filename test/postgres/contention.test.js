import { tryConsumeAll } from 'headgate';
import { expect, it, vi } from 'vitest';
import { atOnce, countAllowed } from '../suite/kit.js';
import { NETWORK_CLIENTS } from './clients.js';
import {
  addOne,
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

it.each([
  ['old', ['a', 'm', 'z']],
  ['new', ['m']],
])('updates that name %s rows in opposite orders, and meet halfway, do not deadlock', async (_, oldIds) => {
  const table = newTable();
  const { client, query } = await connect(server);
  await driverOn(client, table).update(oldIds, addOne);
  const rival = await connect(server, 'a pg Client');
  await rival.query(`BEGIN; SELECT FROM ${table} WHERE id = 'm' FOR UPDATE`);
  const updates = ['amz', 'zma'].map((ids) => driverOn(client, table).update([...ids], addOne));
  await expect.poll(() => countBackends(server, "wait_event_type = 'Lock'")).toBe(2);
  await rival.query('COMMIT');
  await Promise.all(updates);
  const rows = await query(`SELECT get_byte(value, 0) AS count FROM ${table} ORDER BY id`);
  expect(rows.map(({ count }) => count)).toEqual([...'amz'].map((id) => (oldIds.includes(id) ? 3 : 2)));
});

it('calls that wait together share one connection and two round trips, and refusals one', async () => {
  const { client } = await connect(server);
  let query;
  client.on('connect', (connection) => {
    query = vi.spyOn(connection, 'query');
  });
  const limiter = limiterOn(client, { limit: 25 });
  const tripsOfBurst = async (allowedCount) => {
    query.mockClear();
    expect(countAllowed(await atOnce(120, (index) => limiter.tryConsume(`k${index % 4}`)))).toBe(allowedCount);
    return query.mock.calls.filter(([{ text }]) => !text.includes('swept')).length;
  };
  await limiter.peek('k');
  expect([await tripsOfBurst(100), await tripsOfBurst(0)]).toEqual([2, 1]);
  await atOnce(3000, (index) => limiter.tryConsume(`many${index}`));
  expect([client.totalCount, client.idleCount]).toEqual([1, 1]);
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
