// What must hold of any run, judged from the answers alone and with no model.
import { createLimiter, manualClock } from 'headgate';
import { describe, expect, it } from 'vitest';
import { forEachRun, MEMORY, useRedis } from './play.js';
import { runs } from './random.js';
import { familyOf, START } from './scenarios.js';

const redis = useRedis();
const sizeOf = (limit) => limit.capacity ?? limit.burst ?? limit.limit;
const total = (charges) => charges.reduce((sum, { cost }) => sum + cost, 0);

describe.each([MEMORY, redis])('$name', { timeout: runs(60_000) }, ({ makeStore }) => {
  function setup(limits) {
    const clock = manualClock(START);
    return { clock, limiter: createLimiter({ name: 'p', limits, store: makeStore({ clock }), onStoreError: 'throw' }) };
  }

  /** Takes permits and gives some back, in whole or part and in any order. Returns what stayed spent, and when. */
  async function spend(random, limit) {
    const { limiter, clock } = setup(limit);
    const charges = [];
    for (let step = 0; step < 80; step++) {
      clock.advance(random.pick([0, 0, 1, random.magnitude(limit.per), random.int(0, limit.per >> 2)]));
      const permit = await limiter.tryAcquire('k', { cost: random.int(1, 4), partial: random.chance(0.3) });
      if (permit.allowed) charges.push({ at: clock.now(), cost: permit.granted, permit });
      if (charges.length === 0 || random.chance(0.5)) continue;
      const charge = random.pick(charges.slice(-random.magnitude(40)));
      const cost = random.int(0, charge.cost);
      await (cost === 0 ? charge.permit.refund() : charge.permit.settle(cost));
      if (!charge.isSettled) Object.assign(charge, { cost, isSettled: true });
    }
    return charges;
  }

  it('never holds more than a sliding limit in any span of its period, whatever is refunded', () =>
    forEachRun(runs(32), async (random, where) => {
      const limit = familyOf(random, { kinds: ['slidingWindow', 'slidingLog'] })();
      const charges = await spend(random, limit);
      const spans = charges.map((first) => charges.filter(({ at }) => at >= first.at && at < first.at + limit.per));
      expect(Math.max(0, ...spans.map(total)), where).toBeLessThanOrEqual(limit.limit);
    }));

  it('never holds more than its limit in a fixed window, whatever is refunded', () =>
    forEachRun(runs(16), async (random, where) => {
      const limit = { ...familyOf(random, { kinds: ['fixedWindow'] })(), align: 'epoch' };
      const charges = await spend(random, limit);
      const windowOf = ({ at }) => Math.floor(at / limit.per);
      const windows = charges.map((one) => charges.filter((other) => windowOf(other) === windowOf(one)));
      expect(Math.max(0, ...windows.map(total)), where).toBeLessThanOrEqual(limit.limit);
    }));

  it('never spends more than a bucket began with and has gained, whatever is refunded', () =>
    forEachRun(runs(24), async (random, where) => {
      const limit = familyOf(random, { kinds: ['tokenBucket', 'gcra'] })();
      const charges = await spend(random, limit);
      const excesses = charges.map(({ at }, index) => {
        const gained = Math.floor(((at - charges[0].at) * (limit.refill ?? limit.limit)) / limit.per);
        return total(charges.slice(0, index + 1)) - gained - sizeOf(limit);
      });
      expect(Math.max(0, ...excesses), where).toBe(0);
    }));

  it('reports the shortest wait, and the time at which nothing is used', async () => {
    let waitsChecked = 0;
    await forEachRun(runs(48), async (random, where) => {
      const families = random.list(1, 3, () => familyOf(random, { isExtreme: random.chance(0.3) }));
      const limitsOf = () => Object.fromEntries(families.map((make, index) => [`n${index}`, make()]));
      const { limiter, clock } = setup(limitsOf());
      let limits = limitsOf();
      const peekAt = (time, options) => {
        clock.set(time);
        return limiter.peek('k', options);
      };
      for (let step = 0; step < 20; step++) {
        if (random.chance(0.15)) limits = limitsOf();
        if (random.chance(0.05)) await limiter.block('k', random.magnitude(5000));
        const cost = Object.fromEntries(
          Object.entries(limits).map(([name, each]) => [name, random.int(0, sizeOf(each))]),
        );
        const permit = await limiter.tryAcquire('k', { limits, cost });
        const now = clock.now();
        if (permit.allowed) {
          if (random.chance(0.3)) await permit.settle({ n0: Math.min(1e14, random.int(0, 3 * sizeOf(limits.n0))) });
          continue;
        }
        if (permit.retryAfterMs === Infinity) continue;
        const { name, resetAfterMs } = random.pick(permit.limits);
        const usedAt = async (time) => (await peekAt(time, { limits })).limits.find((each) => each.name === name).used;
        if (resetAfterMs > 0) expect(await usedAt(now + resetAfterMs - 1), where).toBeGreaterThan(0);
        expect(await usedAt(now + resetAfterMs), where).toBe(0);
        expect((await peekAt(now + permit.retryAfterMs - 1, { limits, cost })).allowed, where).toBe(false);
        expect((await peekAt(now + permit.retryAfterMs, { limits, cost })).allowed, where).toBe(true);
        waitsChecked++;
      }
    });
    expect(waitsChecked).toBeGreaterThan(runs(200));
  });
});
