import { createLimiter, fixedWindow } from 'headgate';
import { postgresStore } from 'headgate/postgres';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { adapterFor } from '../../src/stores/postgres/clients.ts';
import { PostgresDriver } from '../../src/stores/postgres/driver.ts';
import { Table } from '../../src/stores/postgres/table.ts';
import { startPostgres, urlOf } from '../support/postgres-server.js';
import { until } from '../support/until.js';
import { NETWORK_CLIENTS } from './clients.js';

let tableCount = 0;
export const newTable = () => `table${tableCount++}`;

/** Starts something for the calling file or `describe`. The object that it returns is filled in once tests run. */
export function shared(start) {
  const holder = {};
  let started;
  beforeAll(async () => {
    started = await start();
    Object.setPrototypeOf(holder, started);
  });
  afterAll(() => (started?.stop ?? started?.close)?.());
  return holder;
}

export const sharedPostgres = (settings) => shared(() => startPostgres(settings));

/** Connects a client for the length of the test. */
export async function connect(server, name = 'a pg Pool', { user, ...options } = {}) {
  const connection = await NETWORK_CLIENTS[name](urlOf(server, user), options);
  onTestFinished(connection.close);
  return connection;
}

export const driverOn = (client, table, timeoutMs = 30_000) =>
  new PostgresDriver(adapterFor(client), new Table(table, true), timeoutMs);

/** A limiter whose counts neither expire nor start again during a test, and that throws what its store fails with. */
export function limiterOn(client, { limit = 1000, ...options } = {}) {
  return createLimiter({
    name: 'test',
    limits: fixedWindow({ limit, per: '1d', align: 'first-call' }),
    store: postgresStore({ client, table: newTable(), timeout: '30s', ...options }),
    onStoreError: 'throw',
  });
}

export const usedOf = async (limiter, key = 'k') => (await limiter.peek(key)).limits[0].used;

/** Writes `count` rows that expire at once, and checks that they do not pile up. Gives the table's name. */
export async function expectFlatTable({ client, query }, count) {
  const table = newTable();
  const driver = driverOn(client, table);
  let most = 0;
  for (let first = 0; first < count; first += 200) {
    const ids = Array.from({ length: 200 }, (_, index) => `key${first + index}`);
    await driver.update(ids, (_, nowMs) => ids.map(() => ({ bytes: new Uint8Array(40), expiresAtMs: nowMs })));
    most = Math.max(most, (await query(`SELECT count(*)::int FROM ${table}`))[0].count);
  }
  expect(most).toBeGreaterThanOrEqual(200);
  expect(most).toBeLessThanOrEqual(400);
  return table;
}

/** The number of connections that `condition` holds for, as `pg_stat_activity` shows them. */
export async function countBackends(server, condition = 'true') {
  const others = "backend_type = 'client backend' AND pid <> pg_backend_pid()";
  return (await server.query(`SELECT FROM pg_stat_activity WHERE ${others} AND ${condition}`)).length;
}

/** Makes the update that `start` begins meet a changed row, after which its driver uses locks for a while. */
export async function withConflict(server, table, start) {
  const rival = await NETWORK_CLIENTS['a pg Client'](urlOf(server));
  await rival.query(`BEGIN; UPDATE ${table} SET value = value`);
  const update = start();
  update.catch(() => {});
  await until('the update waits for the row', () => countBackends(server, "wait_event_type = 'Lock'"));
  await rival.query('COMMIT').finally(rival.close);
  return update;
}

/** A `change` that counts in each value's one byte. */
export const addOne = (values) =>
  values.map((value) => ({ bytes: Uint8Array.of((value?.[0] ?? 0) + 1), expiresAtMs: Infinity }));
