// What must hold of any run, judged from the answers alone and with no model.
import { createLimiter, manualClock } from 'headgate';
import { describe, expect, it } from 'vitest';
import { forEachRun, MEMORY, useRedis } from './play.js';
import { runs } from './random.js';
import { familyOf, START } from './scenarios.js';

const redis = useRedis();
const sizeOf = (limit) => limit.capacity ?? limit.burst ?? limit.limit;

describe.each([MEMORY, redis])('$name', { timeout: runs(60_000) }, ({ makeStore }) => {
  function setup(limits) {
    const clock = manualClock(START);
    return { clock, limiter: createLimiter({ name: 'p', limits, store: makeStore({ clock }), onStoreError: 'throw' }) };
  }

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
