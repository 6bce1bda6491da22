import { fork } from 'node:child_process';
import { once } from 'node:events';
import {
  calendarWindow,
  concurrency,
  createLimiter,
  fixedWindow,
  gcra,
  slidingLog,
  slidingWindow,
  tokenBucket,
} from 'headgate';
import { redisStore } from 'headgate/redis';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { sharedRedis } from '../support/shared-redis.js';
import { until } from '../support/until.js';

const LIMIT = 600;
const per = '400d';
const firstCall = { per, align: 'first-call' };

const redis = sharedRedis();
let workers = [];

const limiterOf = (name, limits) =>
  createLimiter({ name, limits, store: redisStore({ client: redis.client, timeout: '30s' }), onStoreError: 'throw' });

function replyOf(worker) {
  return new Promise((resolve, reject) => {
    const fail = (code) => reject(new Error(`A worker ended with code ${code}. Has \`npm run build\` been run?`));
    worker.once('exit', fail).once('message', (reply) => {
      worker.off('exit', fail);
      resolve(reply);
    });
  });
}

function ask(worker, ...call) {
  worker.send(call);
  return replyOf(worker);
}

const askAll = async (...call) => (await Promise.all(workers.map((worker) => ask(worker, ...call)))).flat();

beforeAll(async () => {
  workers = Array.from({ length: 4 }, () => fork(new URL('worker.js', import.meta.url), [redis.url]));
  await Promise.all(workers.map(replyOf));
});

afterAll(() => {
  for (const worker of workers) worker.kill('SIGKILL');
});

describe('four processes racing for one key', () => {
  it.each([
    ['slidingWindow', slidingWindow({ limit: LIMIT, per })],
    ['slidingLog', slidingLog({ limit: LIMIT, per })],
    ['fixedWindow', fixedWindow({ limit: LIMIT, ...firstCall })],
    ['tokenBucket', tokenBucket({ capacity: LIMIT, refill: 1, per: '1d' })],
    ['stepped bucket', tokenBucket({ capacity: LIMIT, refill: LIMIT, stepped: true, ...firstCall })],
    ['gcra', gcra({ limit: LIMIT, per })],
    ['concurrency', concurrency({ limit: LIMIT, lease: '1h' })],
  ])('%s admits exactly the limit, and hands out each unit once', async (name, limit) => {
    const admitted = await askAll('race', name, limit, 400);
    const remainders = admitted.map(({ remaining }) => remaining).sort((a, b) => a - b);
    expect(remainders).toEqual(Array.from({ length: LIMIT }, (_, index) => index));
  });

  it('partial grants add up to the limit', async () => {
    const admitted = await askAll('race', 'partial', `${LIMIT}/day`, 100, { cost: 7, partial: true });
    expect(admitted.map(({ granted }) => granted).sort()).toEqual([5, ...Array(85).fill(7)]);
  });

  it("a flooding user's refusals cost the team nothing", async () => {
    const admitted = await askAll('raceJointly', '4/day', '500/day', 400);
    expect(admitted).toHaveLength(404);
    expect((await limiterOf('team', '500/day').peek('k')).remaining).toBe(96);
  });
});

describe("four processes racing across a month's end", () => {
  const EACH_UNIT_ONCE = Array.from({ length: LIMIT }, (_, index) => index + 1);

  it.each(['given by each', 'stored by another'])(
    'admit exactly the limit on each side, when it is %s',
    async (how) => {
      // Again with more time, if the machine was too busy to spend the first month's quota before it ended.
      for (let leadMs = 500; ; leadMs *= 2) {
        const [name, endMs] = [`${how} ${leadMs}`, Date.now() + leadMs];
        const quota = calendarWindow({ limit: LIMIT, per: 'month', timeZone: 'Asia/Kathmandu', anchor: endMs });
        const isStored = how === 'stored by another';
        if (isStored) await limiterOf(name, '1/s').setLimits('k', quota);
        const admitted = await askAll('raceAcross', name, isStored ? '1/s' : quota, endMs);
        const [before, after] = ['periodEnd', 'periodStart'].map((bound) =>
          admitted.flatMap((status) => (status[bound] === endMs ? status.used : [])).sort((a, b) => a - b),
        );
        expect(after).toEqual(EACH_UNIT_ONCE);
        expect(before).toEqual(EACH_UNIT_ONCE.slice(0, admitted.length - LIMIT));
        if (before.length === LIMIT || leadMs > 10_000) return expect(before).toHaveLength(LIMIT);
      }
    },
  );
});

it('twenty failures at once from four processes earn one strike, and as many more earn none', async () => {
  const limiter = limiterOf('login', '3/day');
  const failAll = async () => (await askAll('fail', 'login', '3/day', ['1h', '1d', '7d'], 5)).sort();
  const hoursAndStrikes = async () => {
    const { blockedForMs, strikes } = await limiter.inspect('k');
    return [Math.ceil(blockedForMs / 3_600_000), strikes];
  };
  expect(await failAll()).toEqual([...Array(3).fill('allowed'), ...Array(16).fill('blocked'), 'limited']);
  expect(await hoursAndStrikes()).toEqual([1, 1]);
  await limiter.unblock('k');
  expect(await failAll()).toEqual([...Array(19).fill('blocked'), 'limited']);
  expect(await hoursAndStrikes()).toEqual([1, 1]);
});

describe("a holder's concurrency place", () => {
  const leaseMs = 1500;
  const limit = concurrency({ limit: 1, lease: leaseMs });

  it('stays while its process lives, and comes back within a lease of its death', async () => {
    const [holder] = workers;
    const limiter = limiterOf('holder', limit);
    expect(await ask(holder, 'race', 'holder', limit, 1)).toHaveLength(1);

    const answers = new Set();
    const heldUntil = Date.now() + leaseMs * 1.5;
    await until('the first lease is long past', async () => {
      answers.add((await limiter.peek('k')).allowed);
      return Date.now() > heldUntil;
    });
    expect([...answers]).toEqual([false]);

    holder.kill('SIGKILL');
    await once(holder, 'exit');
    expect((await limiter.peek('k')).resetAfterMs).toBeLessThanOrEqual(leaseMs);
    await expect(limiter.run('k', () => 'ran', { maxWait: '20s' })).resolves.toBe('ran');
  });
});
