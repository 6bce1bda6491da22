import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { SqliteDriver } from '../../src/stores/sqlite/driver.ts';
import { atOnce, watch } from '../suite/kit.js';
import { until } from '../support/until.js';
import { limiterOn, usedOf, useFiles, valueIn } from './support.js';

const { newFile, open } = useFiles();

const STORE_ERROR = { code: 'STORE_ERROR' };
const ROLLBACK_JOURNAL = 'CREATE TABLE orders (id)';
const WAL = 'PRAGMA journal_mode = WAL';
const READING = 'BEGIN; SELECT count(*) FROM sqlite_master';

const whenBack = (limiter) => until('calls return', () => limiter.peek('k'));

/**
 * Two connections to a new file. Both are on this thread, so if the store ever let SQLite wait for a lock, the rival
 * could not release it, and the test would time out.
 */
function twoConnections(setUpSql) {
  const file = newFile();
  const [database, rival] = [open(file), open(file)];
  if (setUpSql) rival.exec(setUpSql);
  database.exec('PRAGMA busy_timeout = 70000');
  return { database, rival };
}

describe('a locked file', () => {
  it.each([
    ['a writer in WAL mode', WAL, true, 'BEGIN IMMEDIATE'],
    ['a writer, before the table is made', WAL, false, 'BEGIN IMMEDIATE'],
    ['a writer with a rollback journal', ROLLBACK_JOURNAL, true, 'BEGIN EXCLUSIVE'],
    ['a writer, before the schema is read', ROLLBACK_JOURNAL, false, 'BEGIN EXCLUSIVE'],
    ['a reader with a rollback journal', ROLLBACK_JOURNAL, true, READING],
    ['a reader, before the switch to WAL', undefined, false, READING],
  ])('is waited for on the event loop: %s', async (_, setUpSql, isInUse, lockSql) => {
    const { database, rival } = twoConnections(setUpSql);
    const limiter = limiterOn(database);
    if (isInUse) await limiter.tryConsume('other');
    rival.exec(lockSql);
    const call = watch(limiter.tryConsume('k'));
    const listing = watch(limiter.list()[Symbol.asyncIterator]().next());
    await sleep(20);
    expect([call.state, listing.state]).toEqual(['pending', 'pending']);
    expect(valueIn(database, 'PRAGMA busy_timeout')).toBe(70_000);
    rival.exec('COMMIT');
    expect((await call.done).value).toMatchObject({ allowed: true, remaining: 9 });
    expect((await listing.done).state).toBe('resolved');
    expect(await usedOf(limiter)).toBe(1);
  });

  it('fails calls at the timeout, charges none of them later, and keeps a settle', async () => {
    const { database, rival } = twoConnections(WAL);
    const limiter = limiterOn(database, { timeout: 100 });
    const permit = await limiter.tryAcquire('k', { cost: 5 });
    rival.exec('BEGIN IMMEDIATE');
    const settling = permit.settle(2).catch(() => {});
    const errors = await atOnce(3, () => limiter.tryConsume('k').catch((error) => error));
    expect(errors).toMatchObject(Array(3).fill(STORE_ERROR));
    await settling;
    rival.exec('COMMIT');
    await until('the settle lands', async () => (await usedOf(limiter)) !== 5);
    await sleep(150);
    expect(await usedOf(limiter)).toBe(2);
  });
});

describe('the write-ahead log among rivals', () => {
  /** Makes calls that hold the lock for 30 ms just after waiting for it, and gives the frames then in the log. */
  async function framesAfterTurns(autoCheckpointPages) {
    const { database, rival } = twoConnections(WAL);
    database.exec(`PRAGMA wal_autocheckpoint = ${autoCheckpointPages}`);
    const driver = new SqliteDriver(database, { table: 'headgate', createTable: true }, 30_000);
    for (let turn = 0; turn < 4; turn++) {
      rival.exec('BEGIN IMMEDIATE');
      const update = driver.update([`id${turn}`], () => {
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
        return [{ bytes: new Uint8Array(100 * 4096), expiresAtMs: Infinity }];
      });
      await sleep(5);
      rival.exec('COMMIT');
      await update;
    }
    return rival.prepare('PRAGMA wal_checkpoint').all()[0].log;
  }

  it("starts over without SQLite's own checkpoints, which rivals defeat", async () => {
    expect(await framesAfterTurns(1_000_000)).toBeLessThan(200);
  });

  it('is left to an application that has switched checkpoints off', async () => {
    expect(await framesAfterTurns(0)).toBeGreaterThan(400);
  });
});

describe("the application's use of the same connection", () => {
  it('cannot roll back a charge, and has its transaction left as it was', async () => {
    const database = open();
    database.exec(ROLLBACK_JOURNAL);
    const limiter = limiterOn(database);
    database.exec('BEGIN; INSERT INTO orders VALUES (1)');
    const call = watch(limiter.tryConsume('k'));
    await sleep(20);
    expect([call.state, valueIn(database, 'SELECT count(*) FROM orders')]).toEqual(['pending', 1]);
    database.exec('ROLLBACK');
    await call.done;
    expect([await usedOf(limiter), valueIn(database, 'SELECT count(*) FROM orders')]).toEqual([1, 0]);
  });

  it('fails a call that its transaction awaits, and is named as the cause', async () => {
    const database = open();
    const limiter = limiterOn(database, { timeout: 30 });
    database.exec('BEGIN');
    await expect(limiter.tryConsume('k')).rejects.toMatchObject(STORE_ERROR);
    // On a busy machine the store's own timeout may come first, so the cause is asked of the driver.
    const driver = new SqliteDriver(database, { table: 'headgate', createTable: true }, 10);
    await expect(driver.update(['a'], () => ['keep'])).rejects.toThrow(/transaction/);
    database.exec('COMMIT');
    expect(await whenBack(limiter)).toMatchObject({ remaining: 10 });
  });

  it.each([
    ['a query', 'INSERT INTO orders VALUES (1), (2), (3)', 'SELECT id FROM orders'],
    ['a write', 'DELETE FROM orders', 'INSERT INTO orders VALUES (1), (2), (3) RETURNING id'],
  ])('may be halfway through the rows of %s', async (_, setUpSql, sql) => {
    const database = open();
    database.exec(`${WAL}; ${ROLLBACK_JOURNAL}; ${setUpSql}`);
    const limiter = limiterOn(database);
    await limiter.tryConsume('k');
    const [ids, calls] = [[], []];
    const query = database.prepare(sql);
    for (const { id } of query.iterate()) {
      ids.push(id);
      calls.push(limiter.tryConsume('k'));
      await sleep(5);
    }
    await Promise.all(calls);
    expect([ids, await usedOf(limiter)]).toEqual([[1, 2, 3], 4]);
    expect(valueIn(database, 'SELECT count(*) FROM orders')).toBe(3);
  });
});

describe('a file that cannot be written', () => {
  it('opened read-only, fails a charge with the reason', async () => {
    const file = newFile();
    const writer = limiterOn(open(file));
    await writer.tryConsume('k');
    await expect(limiterOn(open(file, { isReadOnly: true })).tryConsume('k')).rejects.toThrow(/readonly/);
    expect(await usedOf(writer)).toBe(1);
  });

  it('read-only for a while, has a settle applied once afterwards', async () => {
    const database = open();
    const limiter = limiterOn(database);
    const permit = await limiter.tryAcquire('k', { cost: 5 });
    database.exec('PRAGMA query_only = ON');
    await permit.settle(7).catch(() => {});
    await expect(limiter.tryConsume('k')).rejects.toMatchObject(STORE_ERROR);
    database.exec('PRAGMA query_only = OFF');
    await until('the settle lands', async () => (await usedOf(limiter)) !== 5);
    await sleep(150);
    expect(await usedOf(limiter)).toBe(7);
  });

  it('full, charges no part of what failed, and holds no lock', async () => {
    const { database, rival } = twoConnections(WAL);
    const limiter = limiterOn(database);
    await limiter.tryConsume('k');
    database.exec(`PRAGMA max_page_count = ${valueIn(database, 'PRAGMA page_count')}`);
    const keys = ['k', ...Array.from({ length: 200 }, (_, index) => `new${index}`)];
    const results = await Promise.allSettled(keys.map((key) => limiter.tryConsume(key)));
    expect(results.at(-1).reason.message).toMatch(/disk is full/);
    rival.exec('PRAGMA busy_timeout = 0; BEGIN IMMEDIATE; COMMIT');
    database.exec('PRAGMA max_page_count = 100000');
    await whenBack(limiter);
    const charged = results.map(({ status }, index) => Number(status === 'fulfilled') + Number(index === 0));
    expect(await Promise.all(keys.map((key) => usedOf(limiter, key)))).toEqual(charged);
  });
});

describe('a closed database', () => {
  it('leaves the decision to onStoreError', async () => {
    const database = open();
    const limiter = limiterOn(database, { onStoreError: 'deny' });
    await limiter.tryConsume('k');
    database.close();
    expect(await limiter.tryConsume('k')).toMatchObject({ allowed: false, degraded: true });
  });

  it('fails a call that is waiting for the lock', async () => {
    const { database, rival } = twoConnections(WAL);
    const limiter = limiterOn(database, { timeout: '10m' });
    await limiter.tryConsume('k');
    rival.exec('BEGIN IMMEDIATE');
    const call = limiter.tryConsume('k');
    await sleep(10);
    database.close();
    await expect(call).rejects.toMatchObject(STORE_ERROR);
  });
});
