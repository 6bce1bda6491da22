import * as headgate from 'headgate';
import { postgresStore } from 'headgate/postgres';
import { afterAll, beforeAll, describe, it, onTestFinished } from 'vitest';
import { adapterFor } from '../../src/stores/postgres/clients.ts';
import { PostgresDriver } from '../../src/stores/postgres/driver.ts';
import { Table } from '../../src/stores/postgres/table.ts';
import { expectAgreement, MODEL } from '../model/play.js';
import { runs } from '../model/random.js';
import { mixedScenario, RATE_KINDS, refundScenario } from '../model/scenarios.js';
import { storeSuite } from '../suite/index.js';
import { startPostgres, urlOf } from '../support/postgres-server.js';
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
  return headgate.createLimiter({
    name: 'test',
    limits: headgate.fixedWindow({ limit, per: '1d', align: 'first-call' }),
    store: postgresStore({ client, table: newTable(), timeout: '30s', ...options }),
    onStoreError: 'throw',
  });
}

export const usedOf = async (limiter, key = 'k') => (await limiter.peek(key)).limits[0].used;

/** The store suite and the model, on the `client` that `connection` has once tests run. */
export function suiteAndModel(name, connection, scenarioCount) {
  const makeStore = (options) =>
    postgresStore({ client: connection.client, table: newTable(), timeout: '30s', ...options });
  storeSuite(name, makeStore);

  describe(`${name} and the model give the same answers`, { timeout: runs(60_000) }, () => {
    const kinds = [...RATE_KINDS, 'concurrency', 'calendarWindow'];
    const shape = { kinds, hasStrikes: true, hasMerges: true, hasShadow: true, backMs: 2000 };
    it.each([
      ['every algorithm and method', (random) => mixedScenario(random, shape)],
      ['refunds of every age', refundScenario],
    ])('%s', (_, scenario) =>
      expectAgreement([MODEL, { name, api: headgate, makeStore }], runs(scenarioCount), scenario),
    );
  });
}
