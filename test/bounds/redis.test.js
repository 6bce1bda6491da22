// No script's work grows with what users have stored. It is counted here, and `npm run bench -- bounds` times it.
import { concurrency } from 'headgate';
import { redisStore } from 'headgate/redis';
import { beforeEach, expect, it } from 'vitest';
import { counting, workOfScripts } from '../support/counted-script.js';
import { sharedRedis } from '../support/shared-redis.js';
import { fill, LOADS, rigOn, times } from './loads.js';

const MAX_WORDS = 12_000;
const MAX_BYTES = 4e6;

const redis = sharedRedis();
const freshRig = () => rigOn((options) => redisStore({ client: counting(redis.client), timeout: '30s', ...options }));
const recordKey = async () => (await redis.client.keys('*}:load:k'))[0];
const most = (scripts, measure) => Math.max(...scripts.map((script) => script[measure]));
beforeEach(() => redis.client.flushall());

async function expectBoundedScripts(name, size = LOADS[name].size) {
  const scripts = await workOfScripts(redis.client, () => LOADS[name].run(freshRig(), size));
  expect(scripts).not.toEqual([]);
  expect(most(scripts, 'words')).toBeLessThan(MAX_WORDS);
  expect(most(scripts, 'bytes')).toBeLessThan(MAX_BYTES);
}

it.each([
  ['places', 3000],
  ['longLog', 10_000],
  ['labels', 800],
  ['waiters', 16],
  ['storedLogs', 200],
  ['longNames', 10],
  ['refundedLogs', 150],
  ['periods', 300],
])('no script does much for the load %s of %i', (name, size) => expectBoundedScripts(name, size));

it.each(['refundedLog', 'refundedWindow'])('the size of a %s follows what is used', async (name) => {
  await expectBoundedScripts(name, 3000);
  expect(await redis.client.hlen(await recordKey())).toBeLessThan(300);
});

it('no script stores or reads more than some of the keys that have 100 limits of their own, and 100 merges', async () => {
  const limiter = freshRig().limiterOf('unlimited');
  const limitsOf = (prefix, key) =>
    Object.fromEntries(Array.from({ length: 100 }, (_, index) => [prefix + index, `${key + 1}/hour`]));
  const scriptsFor = async (call) => (await workOfScripts(redis.client, () => times(12, call))).length;
  expect(await scriptsFor((key) => limiter.setLimits(key, limitsOf('stored', key)))).toBeGreaterThan(1);
  expect(await scriptsFor((key) => limiter.getLimits(key))).toBeGreaterThan(1);
  await times(12, (key) => limiter.setLimits(key, limitsOf('merged', key), { merge: true }));
  expect(await scriptsFor((key) => limiter.tryConsume(key))).toBeGreaterThanOrEqual(4);
  const { limits } = await limiter.peek(11);
  expect(limits.map(({ used }) => used)).toEqual(Array(200).fill(1));
});

it('clock jumps, one after another, leave one cap', async () => {
  const recordSizes = [];
  for (const jumps of [1, 30]) {
    await redis.client.flushall();
    await expectBoundedScripts('jumps', jumps);
    recordSizes.push(await redis.client.hstrlen(await recordKey(), ''));
  }
  expect(recordSizes[1]).toBe(recordSizes[0]);
});

it('a call and a renewal beside 5,000 places read and write a few nodes more than beside 100', async () => {
  async function workBeside(count) {
    await redis.client.flushall();
    const rig = freshRig();
    const limiter = rig.limiterOf(concurrency({ limit: 1e6, lease: '1d' }));
    await fill(rig, count, () => limiter.tryAcquire('k'));
    const limits = concurrency({ limit: 1e6, lease: '3s' });
    const call = await workOfScripts(redis.client, () => limiter.tryAcquire('k', { limits }));
    const renewal = await workOfScripts(redis.client, () => {
      rig.advance(1000);
      rig.timers.advance(1000);
      return limiter.peek('k');
    });
    rig.advance(2500);
    expect((await limiter.peek('k')).limits[0].used).toBe(count + 1);
    return [...call, ...renewal];
  }
  const [few, many] = [await workBeside(100), await workBeside(5000)];
  // The tree has two more levels. A node is at most 2 kB, and a renewal reads and writes two on each level.
  expect(most(many, 'words') - most(few, 'words')).toBeLessThanOrEqual(2 * 2 * 6);
  expect(most(many, 'bytes') - most(few, 'bytes')).toBeLessThan(2 * 2 * 2 * 2100);
});
