// What the first release makes of state that it does not know. docs/upgrading.md tells users the same.
import * as current from 'headgate';
import * as currentRedis from 'headgate/redis';
import { describe, expect, it } from 'vitest';
import { holesScenario } from '../model/big-scenarios.js';
import { forEachRun, play } from '../model/play.js';
import { runs } from '../model/random.js';
import { atOnce, countAllowed, DAY, START } from '../suite/kit.js';
import { sharedRedis } from '../support/shared-redis.js';
import { importRelease } from './release.js';
import { dealCalls, inTurns } from './release-turns.js';

const redis = sharedRedis();
const buildOf = (api, { redisStore }) => ({
  api,
  makeStore: (options) => redisStore({ client: redis.client, timeout: 30_000, ...options }),
});
const BUILDS = {
  release: buildOf(await importRelease('headgate'), await importRelease('headgate/redis')),
  current: buildOf(current, currentRedis),
};
let names = 0;

/** A limiter of each build on one key, which has `limits` as its stored limits. */
async function setup(limits) {
  const clock = current.manualClock(START);
  const options = { name: `upgrade${names++}`, limits: '1/s', onStoreError: 'throw' };
  const [old, fresh] = Object.values(BUILDS).map(({ api, makeStore }) =>
    api.createLimiter({ ...options, store: makeStore({ clock }) }),
  );
  await fresh.setLimits('k', { own: limits });
  const usedByEach = () => Promise.all([old, fresh].map(async (each) => (await each.peek('k')).limits[0].used));
  return { old, fresh, clock, usedByEach };
}

describe('on a log with holes, the release', () => {
  /** A charge of 7, then 600 permits that this code refunds, and last a permit of the release's. */
  async function withHoles() {
    const kit = await setup(current.slidingLog({ limit: 1000, per: DAY }));
    await kit.fresh.tryConsume('k', { cost: 7 });
    const permits = await atOnce(600, () => kit.fresh.tryAcquire('k'));
    const last = await kit.old.tryAcquire('k');
    await Promise.all(permits.map((permit) => permit.refund()));
    return { ...kit, last };
  }

  it('counts all of it, and reads its history as far as the newest hole', async () => {
    const { old, fresh, usedByEach } = await withHoles();
    const [history, decision] = await Promise.all([old.history('k'), old.tryConsume('k')]);
    expect(history).toEqual([{ at: START, cost: 1 }]);
    expect(decision).toMatchObject({ limit: 1000, remaining: 991 });
    expect(await usedByEach()).toEqual([9, 9]);
    expect((await fresh.history('k')).map(({ cost }) => cost)).toEqual([1, 1, 7]);
  });

  it("ends the log's usage if it refunds all that follows a hole, and keeps the block and the stored limits", async () => {
    const { old, fresh, last, usedByEach } = await withHoles();
    await fresh.block('k', '1h');
    await Promise.all([last.refund(), old.block('k', '1s')]);
    expect(await usedByEach()).toEqual([0, 0]);
    expect(await fresh.peek('k')).toMatchObject({ limit: 1000, reason: 'blocked', retryAfterMs: 3_600_000 });
    await fresh.unblock('k');
    for (const limiter of [fresh, old, fresh]) await atOnce(20, () => limiter.tryConsume('k'));
    expect(await usedByEach()).toEqual([60, 60]);
  });

  it('fails no call and keeps the stored limits, whatever each build does', { timeout: runs(120_000) }, () =>
    forEachRun(runs(16), async (random, where) => {
      const { limiters, turns } = holesScenario(random, 600);
      const [{ limits }] = limiters;
      let at = START;
      // The clock never goes back: that is the one case in which the release can still take a record for damaged.
      const steady = turns.map((turn, index) => {
        at += Math.max(0, turn.at - (turns[index - 1]?.at ?? START));
        return { ...turn, at };
      });
      const onKey = (at, method, ...args) => ({ at, calls: [{ method, limiter: 0, args: ['a', ...args] }] });
      const scenario = { limiters, turns: [onKey(START, 'setLimits', limits), ...steady, onKey(at, 'getLimits')] };
      const results = (await play(inTurns(BUILDS), dealCalls(scenario, Object.keys(BUILDS), random))).flat();
      expect(
        results.filter((result) => result?.crash),
        where,
      ).toEqual([]);
      expect(results.at(-1), where).toEqual(limits);
    }),
  );
});

describe('with over 64 places held', () => {
  const places = (limit) => current.concurrency({ limit, lease: DAY });
  const take = (limiter, count) => atOnce(count, () => limiter.tryAcquire('k'));
  const release = (permits) => Promise.all(permits.map((permit) => permit.release()));

  it("this code counts all of the release's, which can still release them", async () => {
    const { old, fresh, usedByEach } = await setup(places(300));
    const held = await take(old, 200);
    expect(countAllowed(await take(fresh, 101))).toBe(100);
    await release(held);
    expect((await usedByEach())[1]).toBe(100);
  });

  it("the release counts 64 of this code's, and loses none of them", async () => {
    const { old, fresh, usedByEach } = await setup(places(100));
    const held = await take(fresh, 100);
    const beyond = await take(old, 100);
    expect([countAllowed(beyond), await usedByEach()]).toEqual([36, [100, 136]]);
    await release(beyond);
    expect(await usedByEach()).toEqual([64, 100]);
    await release(held);
    expect(await usedByEach()).toEqual([0, 0]);
  });
});
