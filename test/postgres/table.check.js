import { readFileSync } from 'node:fs';
import { createLimiter } from 'headgate';
import { postgresStore } from 'headgate/postgres';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { parseMarkdown } from '../../scripts/docs/markdown.js';
import { atOnce, countAllowed } from '../suite/kit.js';
import { connect, driverOn, expectFlatTable, limiterOn, newTable, sharedPostgres, usedOf } from './harness.js';

const server = sharedPostgres();
const saving = (expiresAtMs) => (values) => values.map(() => ({ bytes: Uint8Array.of(1), expiresAtMs }));
const idsIn = async (table) => (await server.query(`SELECT id FROM ${table} ORDER BY id`)).map(({ id }) => id);

async function shapeOf(table) {
  const [shape] = await server.query(`SELECT reloptions,
    ARRAY(SELECT (attname, atttypid, attcollation, attnotnull)::text FROM pg_attribute WHERE attrelid = oid) AS columns,
    ARRAY(SELECT (indkey, indisprimary)::text FROM pg_index WHERE indrelid = oid ORDER BY 1) AS indexes
    FROM pg_class WHERE oid = '${table}'::regclass`);
  return shape;
}

describe('making the table', () => {
  it('happens once when stores start together, and loses no call', async () => {
    const clients = await atOnce(6, async () => (await connect(server, 'a pg Client')).client);
    for (let round = 0; round < 3; round++) {
      const table = newTable();
      const decisions = await atOnce(6, (index) => limiterOn(clients[index], { table, limit: 4 }).tryConsume('k'));
      expect(countAllowed(decisions)).toBe(4);
      expect((await shapeOf(table)).indexes).toHaveLength(2);
    }
  });

  it('is left to the documented SQL and grants with createTable: false', async () => {
    await server.query('CREATE ROLE app LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC');
    const { client } = await connect(server, 'a pg Pool', { user: 'app' });
    const options = { table: undefined, createTable: false };
    await expect(limiterOn(client, options).tryConsume('k')).rejects.toThrow(/no table "headgate", and createTable/);
    await expect(limiterOn(client).tryConsume('k')).rejects.toThrow(/permission denied for schema/);

    const { blocks } = parseMarkdown(readFileSync('docs/postgres.md', 'utf8'));
    await server.query(blocks.find(({ language }) => language === 'sql').code);
    const limiter = limiterOn(client, options);
    await Promise.all([limiter.tryConsume('k'), limiter.tryConsume('other')]);
    await limiter.reset('other');
    // With the table there, the default needs no right to create either.
    expect(await usedOf(limiterOn(client, { table: undefined }))).toBe(1);

    const table = newTable();
    await limiterOn((await connect(server)).client, { table }).tryConsume('k');
    expect(await shapeOf('headgate')).toEqual(await shapeOf(table));
  });

  it.each([
    'Mixed Case',
    'select',
    'a.b',
    `"; DROP TABLE x; --'\\`,
    '$1 $$ %s $&',
    'stored',
    'changed',
    '表'.repeat(21),
  ])('takes the name %s as it is', async (table) => {
    const limiter = limiterOn((await connect(server)).client, { table });
    await Promise.all([limiter.tryConsume('k'), limiter.tryConsume('other')]);
    await limiter.tryConsume('k');
    expect(await usedOf(limiter)).toBe(2);
    expect(await server.query('SELECT FROM pg_tables WHERE tablename = $1', [table])).toHaveLength(1);
  });

  it('happens again if it is dropped, with no failed call', async () => {
    const table = newTable();
    const limiter = limiterOn((await connect(server)).client, { table });
    await limiter.tryConsume('k');
    await server.query(`DROP TABLE ${table}`);
    expect(await limiter.tryConsume('k')).toMatchObject({ remaining: 999 });
  });

  it('follows the search path at first use, and no later one', async () => {
    await server.query('CREATE SCHEMA "Limits"; CREATE SCHEMA tenant');
    const { client, query } = await connect(server, 'a pg Pool', { max: 1, options: '-c search_path="Limits"' });
    const limiter = limiterOn(client, { table: 'pinned' });
    await limiter.tryConsume('k');
    await query('SET search_path = tenant');
    expect(await limiter.tryConsume('k')).toMatchObject({ remaining: 998 });
    expect(await idsIn('"Limits".pinned')).toHaveLength(1);
  });
});

describe('rows', () => {
  it("are on the database's time", async () => {
    const store = postgresStore({ client: (await connect(server)).client, table: newTable(), timeout: '30s' });
    const limiter = createLimiter({ name: 'test', limits: '1/hour', store, onStoreError: 'throw' });
    await limiter.tryConsume('k');
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 86_400_000 });
    onTestFinished(() => vi.useRealTimers());
    expect(await limiter.tryConsume('k')).toMatchObject({ allowed: false });
  });

  it('are not left behind by ids that were only read', async () => {
    const table = newTable();
    const driver = driverOn((await connect(server)).client, table);
    await driver.update(['a', 'b', 'c'], () => ['keep', 'delete', ...saving(Infinity)([0])]);
    await driver.update(['d'], () => ['keep']);
    expect(await idsIn(table)).toEqual(['c']);
  });

  it('hold values of 0 bytes and of 2 MiB', async () => {
    const driver = driverOn((await connect(server)).client, newTable());
    const values = [Buffer.alloc(0), Buffer.alloc(2 ** 21, 'abc\0')];
    await driver.update(['a', 'b'], () => values.map((bytes) => ({ bytes, expiresAtMs: Infinity })));
    let areSame;
    await driver.update(['a', 'b'], (read) => {
      areSame = read.map((bytes, index) => values[index].equals(bytes));
      return ['keep', 'keep'];
    });
    expect(areSame).toEqual([true, true]);
  });

  it('are listed in pages', async () => {
    const driver = driverOn((await connect(server)).client, newTable());
    const ids = Array.from({ length: 700 }, (_, index) => `a:${index}`);
    await driver.update([...ids, 'b:0'], saving(Infinity));
    const first = await driver.list('a:');
    const second = await driver.list('a:', first.cursor);
    expect([...first.ids, ...second.ids]).toEqual(ids.toSorted());
    expect([first.ids.length, second.cursor]).toEqual([500, undefined]);
  });

  it('stay few under a stream of new keys', async () => {
    await expectFlatTable(await connect(server), 4000);
  });

  it('are swept in small steps, around those that are locked', async () => {
    const table = newTable();
    const { client } = await connect(server);
    await driverOn(client, table).update(['kept'], saving(Infinity));
    await server.query(`INSERT INTO ${table} SELECT n, '', n FROM generate_series(1, 1000) n`);
    await (await connect(server, 'a pg Client')).query(`BEGIN; SELECT FROM ${table} WHERE id = '1' FOR UPDATE`);
    const driver = driverOn(client, table);
    const counts = [];
    for (let step = 0; step < 4; step++) {
      await driver.update(['kept'], () => ['keep']);
      counts.push((await idsIn(table)).length);
    }
    expect(counts).toEqual([745, 489, 233, 2]);
  });
});
