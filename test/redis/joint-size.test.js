// A script cannot stop within a joint decision, so its size is bounded before it starts.
import {
  concurrency,
  fixedWindow,
  manualClock,
  slidingLog,
  slidingWindow,
  tryAcquireAll,
  tryConsumeAll,
} from 'headgate';
import { describe, expect } from 'vitest';
import { SCRIPT } from '../../src/stores/redis/script.generated.ts';
import { limiterOn, scriptCalls, test, times } from './harness.js';

const many = (count, algorithm, limit = 2) =>
  Array.from({ length: count }, (_, index) => algorithm({ limit, per: `${index + 1}h` }));
const entriesOn = (limiter, count) => Array.from({ length: count }, (_, key) => ({ limiter, key }));

async function scriptsFor(server, work) {
  await server.command('SCRIPT', 'LOAD', SCRIPT);
  const before = await scriptCalls(server);
  await work();
  return (await scriptCalls(server)) - before;
}

describe('limits that the entries give', () => {
  test.for([
    ['fixed windows', many(30, fixedWindow)],
    ['sliding windows', many(10, slidingWindow)],
    ['logs', many(10, slidingLog)],
  ])('100 entries with as many %s as may be are one script', async ([, limits], { server, client }) => {
    const limiter = limiterOn(client, { limits }, { clock: manualClock() });
    const allowed = [];
    const scripts = await scriptsFor(server, async () => {
      for (let call = 0; call < 3; call++) allowed.push((await tryConsumeAll(entriesOn(limiter, 100))).allowed);
    });
    expect({ allowed, scripts }).toEqual({ allowed: [true, true, false], scripts: 3 });
  });

  test.for([
    ['fixed windows', many(31, fixedWindow)],
    ['sliding windows', many(11, slidingWindow)],
    ['places', [...many(28, fixedWindow), concurrency({ limit: 2 })]],
  ])('more %s are decided entry by entry, and still all or nothing', async ([, limits], { server, client }) => {
    const limiter = limiterOn(client, { limits }, { clock: manualClock() });
    const decide = () => tryAcquireAll(entriesOn(limiter, 100));
    expect(await scriptsFor(server, async () => expect((await decide()).allowed).toBe(true))).toBe(100);
    await limiter.tryAcquire(5);
    expect((await decide()).allowed).toBe(false);
    expect((await limiter.peek(0)).remaining).toBe(1);
  });
});

describe('what only the records show', () => {
  test('many stored limits are decided entry by entry, and still all or nothing', async ({ server, client }) => {
    const limiter = limiterOn(client, { limits: '9/hour' }, { clock: manualClock() });
    await times(20, (key) => limiter.setLimits(key, many(100, fixedWindow)));
    await limiter.tryConsume(19);
    const allowed = [];
    const decide = async () => allowed.push((await tryConsumeAll(entriesOn(limiter, 20))).allowed);
    expect(await scriptsFor(server, decide)).toBe(1 + 20);
    await decide();
    expect(allowed).toEqual([true, false]);
    const remaining = await times(20, async (key) => (await limiter.peek(key)).remaining);
    expect(remaining).toEqual([...Array(19).fill(1), 0]);
  });

  test('a decision that is only behind other work is still one script', async ({ server, client }) => {
    const limiter = limiterOn(client, { limits: '9/hour' }, { clock: manualClock() });
    await times(10, (key) => limiter.setLimits(key, many(100, fixedWindow)));
    const scripts = await scriptsFor(server, async () => {
      const joints = await times(2, () => tryConsumeAll(entriesOn(limiter, 10).slice(3)));
      expect(joints.map(({ remaining }) => remaining)).toEqual([1, 0]);
    });
    expect(scripts).toBe(2);
  });
});
