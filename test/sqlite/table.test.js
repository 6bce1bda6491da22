import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter, fixedWindow } from 'headgate';
import { sqliteStore } from 'headgate/sqlite';
import { describe, expect, it } from 'vitest';
import { atOnce } from '../suite/kit.js';
import { until } from '../support/until.js';
import { limiterOn, usedOf, useFiles, valueIn } from './support.js';

const { newFile, open } = useFiles();

const schemaOf = (database) => database.prepare('SELECT type, name, sql FROM sqlite_master ORDER BY name').all();
const tablesOf = (database) => schemaOf(database).flatMap(({ type, name }) => (type === 'table' ? [name] : []));

async function keysOf(limiter) {
  const keys = [];
  for await (const { key } of limiter.list()) keys.push(key);
  return keys.sort();
}

describe('making a store', () => {
  it('does no I/O', async () => {
    const database = open();
    limiterOn(database);
    await sleep(5);
    expect(schemaOf(database)).toEqual([]);
    expect(valueIn(database, 'PRAGMA journal_mode')).toBe('delete');
  });

  const method = () => {};
  it.each([
    [{}, /database must be .* but is undefined/],
    [{ database: 'limits.db' }, /but is a string\. Write, for example, database: new Database/],
    [{ database: null }, /but is null/],
    [{ database: { prepare: method, exec: method, close: method, all: method } }, /another package's database/],
    [{ databse: {} }, /Write database instead/],
  ])('refuses %o', (options, message) => {
    expect(() => sqliteStore(options)).toThrow(message);
    expect(() => sqliteStore(options)).toThrow(expect.objectContaining({ code: 'INVALID_CONFIG' }));
  });

  it.each([
    { table: '' },
    { table: 7 },
    { table: 'a\0b' },
    { table: '\ud800' },
    { table: 'SQLite_limits' },
    { table: 'sqlite' },
    { createTable: 'no' },
    { timeout: 0 },
  ])('refuses %j', (options) => {
    const make = () => sqliteStore({ database: open(':memory:'), ...options });
    expect(make).toThrow(expect.objectContaining({ code: 'INVALID_CONFIG' }));
    expect(make).toThrow(Object.keys(options)[0]);
  });
});

describe('the table', () => {
  it('keeps any name as text, apart from the others', async () => {
    const database = open(':memory:');
    const names = [
      'order',
      'rate limits',
      'a"b',
      "x'); DROP TABLE y; --",
      '[z]`',
      '?',
      '$1',
      'größe 🚦',
      'main.t',
      't',
    ];
    for (const [index, table] of names.entries()) {
      await limiterOn(database, { table }).tryConsume('k', { cost: index + 1 });
    }
    expect(tablesOf(database).sort()).toEqual(names.toSorted());
    for (const [index, table] of names.entries()) {
      const limiter = limiterOn(database, { table });
      expect([await usedOf(limiter), await keysOf(limiter)]).toEqual([index + 1, ['k']]);
    }
  });

  it('is not made with createTable: false, and the documented SQL makes the same one', async () => {
    const [database, automatic] = [open(':memory:'), open(':memory:')];
    const limiter = limiterOn(database, { createTable: false });
    await expect(limiter.tryConsume('k')).rejects.toThrow(/no such table: headgate/);
    expect(schemaOf(database)).toEqual([]);

    const page = readFileSync(new URL('../../docs/sqlite.md', import.meta.url), 'utf8');
    database.exec(/```sql\n(CREATE TABLE[^`]+)```/.exec(page)[1]);
    expect(await until('calls return', () => limiter.tryConsume('k'))).toMatchObject({ allowed: true, remaining: 9 });

    await limiterOn(automatic).tryConsume('k');
    const spelling = (each) => schemaOf(each).map(({ sql }) => sql?.replace(/["\s]/g, ''));
    expect(spelling(database)).toEqual(spelling(automatic));
  });

  it('is made again after it is dropped', async () => {
    const file = newFile();
    const limiter = limiterOn(open(file));
    await limiter.tryConsume('k');
    open(file).exec('DROP TABLE headgate');
    expect(await until('calls return', () => limiter.tryConsume('k'))).toMatchObject({ remaining: 9 });
  });

  it("leaves alone the application's table of the same name", async () => {
    const database = open(':memory:');
    database.exec("CREATE TABLE users (id TEXT, expires_at_ms INTEGER); INSERT INTO users VALUES ('ann', 1)");
    const before = schemaOf(database);
    await expect(limiterOn(database, { table: 'users' }).tryConsume('k')).rejects.toThrow(/no such column/);
    expect([schemaOf(database), valueIn(database, 'SELECT count(*) FROM users')]).toEqual([before, 1]);
  });

  it.each(["'text'", '12', '1.5', "x''", "x'01'"])('has a value of %s replaced', async (value) => {
    const database = open(':memory:');
    const limiter = limiterOn(database, { onStoreError: 'allow' });
    await limiter.tryConsume('k', { cost: 5 });
    database.exec(`UPDATE headgate SET value = ${value}`);
    await limiter.tryConsume('k', { cost: 0 });
    expect(await limiter.tryConsume('k')).toMatchObject({ degraded: false, remaining: 9 });
  });
});

describe('the file', () => {
  it('is put in WAL mode if it is empty', async () => {
    const database = open();
    await limiterOn(database).tryConsume('k');
    expect(valueIn(database, 'PRAGMA journal_mode')).toBe('wal');
  });

  it.each([
    ['holds something', 'CREATE TABLE orders (id)', 'delete'],
    ['was given another', 'PRAGMA journal_mode = TRUNCATE', 'truncate'],
  ])('keeps its journal mode if it %s', async (_, sql, mode) => {
    const database = open();
    database.exec(sql);
    expect(await limiterOn(database).tryConsume('k')).toMatchObject({ remaining: 9 });
    expect(valueIn(database, 'PRAGMA journal_mode')).toBe(mode);
  });
});

describe('the connection', () => {
  it('keeps its settings, as the application changes them, and stays open', async () => {
    const database = open();
    const store = sqliteStore({ database, timeout: '30s' });
    const limiter = createLimiter({ name: 'test', limits: '10/hour', store, onStoreError: 'throw' });
    database.exec('PRAGMA synchronous = EXTRA');
    for (const busyTimeoutMs of [1234, 0, 77]) {
      database.exec(`PRAGMA busy_timeout = ${busyTimeoutMs}`);
      await limiter.tryConsume('k');
      expect(valueIn(database, 'PRAGMA busy_timeout')).toBe(busyTimeoutMs);
    }
    await store.close();
    expect(valueIn(database, 'PRAGMA synchronous')).toBe(3);
  });

  it.each([
    ['reads integers as BigInt', () => open(newFile(), { hasBigInts: true })],
    ['is in memory', () => open(':memory:')],
    ['stores UTF-16', () => withSql("PRAGMA encoding = 'UTF-16le'")],
    ['reverses unordered rows', () => withSql('PRAGMA reverse_unordered_selects = ON')],
  ])('may be one that %s', async (_, connect) => {
    const limiter = limiterOn(connect());
    for (const key of ['k', 'K', 'k', 'gone', 'k']) await limiter.tryConsume(key);
    await limiter.reset('gone');
    expect([await usedOf(limiter), await usedOf(limiter, 'K'), await keysOf(limiter)]).toEqual([3, 1, ['K', 'k']]);
  });

  function withSql(sql) {
    const database = open();
    database.exec(sql);
    return database;
  }
});

describe('sweeping', () => {
  const [KEYS_A_ROUND, ROUNDS] = [200, 15];

  it.each([
    ['together', (call) => atOnce(KEYS_A_ROUND, call)],
    [
      'one at a time',
      async (call) => {
        for (let index = 0; index < KEYS_A_ROUND; index++) await call(index);
      },
    ],
  ])('keeps the table flat under new keys that come %s, and spares what has not expired', async (_, callEach) => {
    const database = open(':memory:');
    const store = sqliteStore({ database, timeout: '30s' });
    const limiter = createLimiter({ name: 'brief', limits: fixedWindow({ limit: 1, per: '1m' }), store });
    const lasting = limiterOn(database);
    await lasting.tryConsume('k');
    await lasting.setLimits('vip', '99/min');
    const lastingRows = valueIn(database, 'SELECT max(rowid) FROM headgate');
    const pages = [];
    for (let round = 0; round < ROUNDS; round++) {
      await callEach((index) => limiter.tryConsume(`${round}-${index}`));
      expect(valueIn(database, 'SELECT count(*) FROM headgate')).toBeLessThan(3 * KEYS_A_ROUND);
      pages.push(valueIn(database, 'PRAGMA page_count'));
      // An hour passes for this round's rows.
      database.exec(`UPDATE headgate SET expires_at_ms = expires_at_ms - 3600000 WHERE rowid > ${lastingRows}`);
    }
    expect(pages.at(-1)).toBeLessThan(1.5 * pages[4]);
    expect([await usedOf(lasting), (await lasting.peek('vip')).limit]).toEqual([1, 99]);
  });
});
