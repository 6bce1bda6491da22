import { errorMonitor } from 'node:events';
import { postgresStore } from 'headgate/postgres';
import { checkStore } from 'headgate/store';
import pg from 'pg';
import postgres from 'postgres';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { startPgBouncer } from '../support/postgres-server.js';
import { startProxy } from '../support/tcp-proxy.js';
import { NETWORK_CLIENTS, startPGlite } from './clients.js';
import { connect, driverOn, limiterOn, newTable, shared, sharedPostgres, usedOf } from './harness.js';

// The store must depend on none of these.
const server = sharedPostgres({
  default_transaction_isolation: 'serializable',
  standard_conforming_strings: 'off',
  backslash_quote: 'off',
  bytea_output: 'escape',
  extra_float_digits: -15,
  timezone: 'Asia/Kathmandu',
});
const bouncer = shared(() => startPgBouncer(server));
const NAMES = Object.keys(NETWORK_CLIENTS);

describe('checkStore passes, with no error on the server', () => {
  async function check(target, name) {
    const table = newTable();
    const logged = server.log.length;
    await checkStore(async () => driverOn((await connect(target, name)).client, table));
    // postgres.js 3 prepares its own COMMIT unless it has `prepare: false`, and no update may be lost by that.
    expect(server.log.slice(logged)).not.toMatch(/ERROR: +(?! |prepared statement)|WARNING/);
  }
  it.each(NAMES)('on %s', (name) => check(server, name));
  it.each(NAMES)('on %s behind PgBouncer', (name) => check(bouncer, name));

  it('on PGlite, whatever its parsers', async () => {
    const { client, close } = await startPGlite({ parsers: { 25: () => 'changed' } });
    onTestFinished(close);
    await checkStore(() => driverOn(client, 'headgate'));
  });
});

describe("the application's client", () => {
  const changed = () => 'changed';
  const postgresJsOptions = {
    types: { text: { to: 25, from: [25], serialize: String, parse: changed } },
    transform: { column: { from: changed }, value: { from: changed } },
  };
  it.each([
    ['a pg Pool', { types: { getTypeParser: () => changed }, binary: true }],
    ['postgres.js 4', { ...postgresJsOptions, transform: { ...postgresJsOptions.transform, row: { from: changed } } }],
    ['postgres.js 3', postgresJsOptions],
  ])('may have its own parsers and transforms: %s', async (name, options) => {
    const limiter = limiterOn((await connect(server, name, options)).client);
    await limiter.tryConsume('k', { cost: 3 });
    expect(await usedOf(limiter)).toBe(3);
  });

  it('is named as the cause if postgres.js 3 transforms whole rows', async () => {
    const { client } = await connect(server, 'postgres.js 3', { transform: { row: { from: changed } } });
    await expect(limiterOn(client).tryConsume('k')).rejects.toThrow(/transform\.row/);
  });

  it.each(NAMES)('keeps its settings, prints nothing and stays open: %s', async (name) => {
    const { client, query } = await connect(server, name, { max: 1 });
    const log = vi.spyOn(console, 'log');
    onTestFinished(() => log.mockRestore());
    const before = [...(await query('SHOW ALL'))];
    const table = newTable();
    await checkStore(() => driverOn(client, table));
    await postgresStore({ client, table }).close();
    expect([...(await query('SHOW ALL'))]).toEqual(before);
    expect(log).not.toHaveBeenCalled();
  });

  it.each(NAMES)('is seen to be closed: %s', async (name) => {
    const { client, close } = await connect(server, name);
    const limiter = limiterOn(client);
    await limiter.tryConsume('k');
    await close();
    await expect(limiter.acquire('k')).rejects.toMatchObject({ code: 'STORE_ERROR' });
  });
});

describe('postgresStore', () => {
  it('does no I/O', () => {
    const client = new pg.Pool({ host: server.host, port: server.port });
    expect(postgresStore({ client }).kind).toBe('postgres');
    expect(client.totalCount).toBe(0);
  });

  const client = postgres({ host: '127.0.0.1' });
  it.each([
    [{}, /client must be a Pool or Client of pg.*but is undefined/],
    [{ client: 'postgres://user:secret@127.0.0.1/app' }, /^(?!.*secret)client must be/],
    [{ client: Promise.resolve() }, /Await it first/],
    [{ client, table: '' }, /table must be/],
    [{ client, table: 'é'.repeat(32) }, /at most 63 bytes/],
    [{ client, createTable: 'no' }, /createTable/],
    [{ client, prefix: 'a' }, /prefix/],
  ])('refuses bad options, case %#', (options, message) => {
    expect(() => postgresStore(options)).toThrow(
      expect.objectContaining({ code: 'INVALID_CONFIG', message: expect.stringMatching(message) }),
    );
  });
});

describe('a pg Pool', () => {
  it('outlives a connection whose greeting and end arrive in one read', async () => {
    const proxy = await startProxy(server);
    onTestFinished(proxy.stop);
    const { client } = await connect(proxy);
    const fields = 'SFATAL\0C57P01\0Mterminating connection due to administrator command\0\0';
    const fatal = Buffer.from(`E\0\0\0${String.fromCharCode(4 + fields.length)}${fields}`);
    const send = proxy.replies.send.bind(proxy.replies);
    let endCount = 0;
    proxy.replies.send = (socket, chunk) => {
      const isFirstGreeting = endCount === 0 && chunk.toString('latin1').endsWith('Z\0\0\0\x05I');
      if (isFirstGreeting) endCount++;
      send(socket, isFirstGreeting ? Buffer.concat([chunk, fatal]) : chunk);
    };
    const unheard = [];
    client.on('connect', (connection) =>
      connection.on(errorMonitor, (error) => connection.listenerCount('error') === 0 && unheard.push(error)),
    );
    const limiter = limiterOn(client);
    await limiter.tryConsume('k');
    expect({ endCount, unheard, used: await usedOf(limiter) }).toEqual({ endCount: 1, unheard: [], used: 1 });
  });

  it('may be wrapped by a connect that takes no callback', async () => {
    const { client } = await connect(server);
    const connectPlainly = client.connect.bind(client);
    client.connect = () => connectPlainly();
    expect((await limiterOn(client).tryConsume('k')).remaining).toBe(999);
    expect(client.idleCount).toBe(client.totalCount);
  });
});

it("sends nothing into the application's transaction on a pg Client", async () => {
  const { client, query } = await connect(server, 'a pg Client');
  const limiter = limiterOn(client);
  await limiter.tryConsume('k');
  await query('BEGIN');
  const sent = vi.spyOn(client, 'query');
  await expect(limiter.tryConsume('k')).rejects.toThrow(/has a transaction open on the same connection/);
  expect(sent).not.toHaveBeenCalled();
  await query('ROLLBACK');
  await vi.waitFor(async () => expect(await usedOf(limiter)).toBe(1), 10_000);
});
