import { postgresStore } from 'headgate/postgres';
import { sqliteStore } from 'headgate/sqlite';
import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { startProxy } from '../support/tcp-proxy.js';
import { connect, limiterOn, sharedPostgres } from './harness.js';

const server = sharedPostgres();

it('decides a first call on a far database, whose round trips come to more than the timeout', async () => {
  const proxy = await startProxy(server);
  onTestFinished(() => proxy.stop());
  proxy.replies.delayMs = 250;
  const { client } = await connect(proxy);
  expect(await limiterOn(client, { timeout: 1000 }).tryConsume('k')).toMatchObject({ degraded: false, remaining: 999 });
});

it('says what to write when it is given a client in place of options', () => {
  expect(() => postgresStore(new pg.Pool())).toThrow('Write postgresStore({ client }).');
  expect(() => sqliteStore({ prepare() {}, name: 'limits.db' })).toThrow('Write sqliteStore({ database }).');
});

it("says what to do about another's table, and about a missing grant", async () => {
  await server.query('CREATE TABLE theirs (id text PRIMARY KEY, value text)');
  await server.query('CREATE ROLE visitor LOGIN');
  const callAs = async (user) =>
    limiterOn((await connect(server, 'a pg Pool', { user })).client, { table: 'theirs' }).tryConsume('k');
  await expect(callAs(undefined)).rejects.toThrow('choose another name with table');
  await expect(limiterOn((await connect(server, 'a pg Pool', { user: 'visitor' })).client).peek('k')).rejects.toThrow(
    /permission denied.*its grants/,
  );
});
