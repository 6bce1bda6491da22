import { expect, it, onTestFinished, vi } from 'vitest';
import { Guesses } from '../../src/stores/postgres/guesses.ts';
import { startProxy } from '../support/tcp-proxy.js';
import { until } from '../support/until.js';
import { connect, driverOn, limiterOn, newTable, sharedPostgres, usedOf } from './harness.js';

const server = sharedPostgres();

/** A limiter whose last call on 'k' took one round trip, and whose next will guess too. */
async function guessing(target, call = (limiter) => limiter.tryConsume('k')) {
  const { client } = await connect(target, 'a pg Client');
  const table = newTable();
  const limiter = limiterOn(client, { table, limit: 1e6 });
  const query = vi.spyOn(client, 'query');
  const tripsOf = async (action) => {
    query.mockClear();
    await action();
    return query.mock.calls.filter(([{ text }]) => !text.includes('swept')).length;
  };
  // On a busy machine a guess may arrive too late.
  await until('a call takes one round trip', async () => (await tripsOf(() => call(limiter))) === 1);
  return { limiter, tripsOf, other: limiterOn((await connect(server)).client, { table, limit: 1e6 }) };
}

it.each(['tryConsume', 'tryAcquire'])('a guess never overwrites what another process wrote: %s', async (method) => {
  const { limiter, other, tripsOf } = await guessing(server, (each) => each[method]('k'));
  const { remaining } = await other.tryConsume('k');
  expect(await tripsOf(() => limiter[method]('k'))).toBe(3);
  expect(await usedOf(other)).toBe(1e6 - remaining + 1);
  expect(await tripsOf(() => limiter[method]('k'))).toBe(2);
});

it('one changed row undoes the guess for a whole batch', async () => {
  const keys = ['a', 'k', 'z', 'b', 'y'];
  const batch = (limiter) => Promise.all(keys.map((key) => limiter.tryConsume(key)));
  const { limiter, other, tripsOf } = await guessing(server, batch);
  const used = await usedOf(other);
  await other.tryConsume('k');
  expect(await tripsOf(() => batch(limiter))).toBe(3);
  expect(await Promise.all(keys.map(async (key) => (await usedOf(other, key)) - used))).toEqual([1, 2, 1, 1, 1]);
});

it('no refusal or peek rests on a guess', async () => {
  const { limiter, other } = await guessing(server);
  await other.reset('k');
  expect(await usedOf(limiter)).toBe(0);
  expect(await limiter.tryConsume('k', { cost: 1e6 })).toMatchObject({ allowed: true });
});

it('a guess that arrives late is not written', async () => {
  const proxy = await startProxy(server);
  onTestFinished(() => proxy.stop());
  const { limiter, other, tripsOf } = await guessing(proxy);
  const used = await usedOf(other);
  proxy.requests.delayMs = 200;
  expect(await tripsOf(() => limiter.tryConsume('k'))).toBe(3);
  expect(await usedOf(other)).toBe(used + 1);
});

it.each([[['a']], [['a', 'b']]])("a time reckoned ahead of the database's is not written: %j", async (ids) => {
  const driver = driverOn((await connect(server)).client, newTable());
  const times = [];
  const change = (values, nowMs) => {
    times.push(nowMs);
    return values.map(() => ({ bytes: Uint8Array.of(1), expiresAtMs: Infinity }));
  };
  await driver.update(ids, change);
  // As if the database's clock had since been set back by an hour.
  driver.guesses.noteTime(times[0] + 3_600_000, performance.now());
  await driver.update(ids, change);
  expect(times.map((ms) => Math.round((ms - times[0]) / 3_600_000))).toEqual([0, 1, 0]);
});

it('the rows kept for guesses are bounded', () => {
  const guesses = new Guesses();
  guesses.noteTime(0, 0);
  const write = (id) => guesses.noteWrites([id], [{ bytes: new Uint8Array(2 ** 20), expiresAtMs: 0 }], '1');
  const ids = Array.from({ length: 10 }, (_, index) => `key${index}`);
  for (const id of [...ids, ...Array(20).fill('key9')]) write(id);
  expect(ids.filter((id) => guesses.guess([id]))).toEqual(ids.slice(6));
});
