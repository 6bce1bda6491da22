import { concurrency, slidingLog, tryConsumeAll } from 'headgate';
import { expect, it } from 'vitest';
import { collect } from '../support/listing.js';
import { atOnce, countAllowed, DAY, watch } from './kit.js';

const PLANS = {
  limits: { burst: '2/s', month: '10/calendar month' },
  tiers: { pro: { burst: '5/s', month: '99/calendar month' } },
};
const merge = true;
const INVALID = { code: 'INVALID_ARGUMENT' };

export function mergeTests({ setup }) {
  async function withPlans(options = PLANS) {
    const kit = await setup(options);
    const inForce = async (call) =>
      (await kit.limiter.peek('k', call)).limits.map(({ name, limit }) => `${name} ${limit}`).join(', ');
    return { ...kit, inForce };
  }

  it("overrides the limits that it names, and keeps the rest of the tier's, the call's or the stored ones", async () => {
    const { limiter, inForce } = await withPlans();
    await limiter.setLimits('k', { month: '500/calendar month' }, { merge });
    expect(await inForce()).toBe('burst 2, month 500');
    expect(await inForce({ tier: 'pro' })).toBe('burst 5, month 500');
    expect(await inForce({ limits: { month: '1/s', own: '7/s' } })).toBe('month 500, own 7');
    expect(await inForce({ limits: { own: '7/s' } })).toBe('own 7, month 500');
    expect(countAllowed(await atOnce(4, () => limiter.tryConsume('k')))).toBe(2);

    await limiter.setLimits('k', { month: '20/calendar month', extra: '3/s' });
    await limiter.setLimits('k', { month: '30/calendar month' }, { merge });
    expect(await inForce({ tier: 'pro' })).toBe('month 30, extra 3');
  });

  it('keeps usage through a raise and its end', async () => {
    const { limiter, at } = await withPlans({ limits: { month: '2/calendar month' } });
    await limiter.tryConsume('k', { cost: 2 });
    expect((await limiter.tryConsume('k')).allowed).toBe(false);
    await limiter.setLimits('k', { month: '5/calendar month' }, { merge, ttl: '7d' });
    expect(await limiter.tryConsume('k')).toMatchObject({ allowed: true, remaining: 2 });
    at(7 * DAY);
    expect(await limiter.tryConsume('k')).toMatchObject({ allowed: false, limits: [{ limit: 2, used: 3 }] });
  });

  it('gives each name its own ttl, which merging it again replaces', async () => {
    const { limiter, inForce, at } = await withPlans();
    await limiter.setLimits('k', { burst: '3/s', month: '4/s' }, { ttl: '30s' });
    await limiter.setLimits('k', { burst: '8/s', month: '9/s' }, { merge, ttl: '1h' });
    await limiter.setLimits('k', { burst: '7/s' }, { merge, ttl: '10s' });
    const seen = [];
    for (const ms of [9999, 10_000, 30_000, 3_600_000]) {
      at(ms);
      const { storedLimits, storedLimitsForMs } = await limiter.inspect('k');
      expect(await limiter.getLimits('k')).toEqual(storedLimits);
      seen.push([await inForce(), Object.values(storedLimits ?? {}).map(({ limit }) => limit), storedLimitsForMs]);
    }
    expect(seen).toEqual([
      ['burst 7, month 9', [7, 9], 1],
      ['burst 3, month 9', [3, 9], 20_000],
      ['burst 2, month 9', [9], 3_570_000],
      ['burst 2, month 10', [], undefined],
    ]);
  });

  it('stays through reset, and goes with a plain setLimits or clearLimits', async () => {
    const { limiter, inForce } = await withPlans();
    await limiter.setLimits('k', { month: '7/s' }, { merge });
    await limiter.tryConsume('k');
    await limiter.reset('k');
    expect(await inForce()).toBe('burst 2, month 7');
    expect(await collect(limiter.list({ state: 'custom' }))).toMatchObject([{ key: 'k', storedLimitsForMs: Infinity }]);
    await limiter.clearLimits('k');
    expect([await inForce(), await limiter.getLimits('k')]).toEqual(['burst 2, month 10', undefined]);
    await limiter.setLimits('k', { month: '7/s' }, { merge });
    await limiter.setLimits('k', { burst: '4/s' });
    expect(await inForce()).toBe('burst 4');
  });

  it("lifts one limit with 'unlimited'", async () => {
    const { limiter, inForce } = await withPlans();
    await limiter.setLimits('k', { month: 'unlimited' }, { merge });
    expect(await inForce()).toBe('burst 2');
    expect(await limiter.getLimits('k')).toEqual({ month: 'unlimited' });
  });

  it('refuses a name that no limit has, and stores none of the others', async () => {
    const { limiter } = await withPlans();
    await expect(limiter.setLimits('k', { burst: '9/s', mnoth: '9/s' }, { merge })).rejects.toThrow(
      /merge names 'mnoth'.*'burst', 'month'/,
    );
    await expect(limiter.setLimits('k', '9/s', { merge })).rejects.toThrow(/merge names '1s'/);
    await expect(limiter.setLimits('k', 'unlimited', { merge })).rejects.toThrow(/names none/);
    await expect(limiter.setLimits('k', { burst: '9/s' }, { merge: 'yes' })).rejects.toMatchObject(INVALID);
    expect(await limiter.getLimits('k')).toBeUndefined();
  });

  it('takes any name if none is configured, and up to 100', async () => {
    const { limiter, at } = await withPlans({ limits: 'unlimited' });
    const odd = ['__proto__', '"algorithm":"x"', 'a|b,c', '\u{1f600}\ud800\0'];
    const names = [...odd, ...Array.from({ length: 96 }, (_, index) => `n${index}`)];
    await limiter.setLimits('k', Object.fromEntries(names.map((name) => [name, '1/s'])), { merge, ttl: 10 });
    await expect(limiter.setLimits('k', { n0: '9/s', more: '1/s' }, { merge })).rejects.toThrow(/at most 100/);
    await limiter.setLimits('k', { n1: '2/s' }, { merge });
    const { limits } = await limiter.tryConsume('k');
    expect(limits.map(({ name }) => name)).toEqual(names);
    expect(limits.slice(4, 6)).toMatchObject([{ limit: 1 }, { limit: 2 }]);
    at(10);
    await limiter.setLimits('k', { more: '1/s' }, { merge });
    expect(Object.keys(await limiter.getLimits('k'))).toEqual(['n1', 'more']);
  });

  it('charges costs by name, in permits and joint decisions too', async () => {
    const { limiter, used } = await withPlans({ limits: { requests: '9/min', tokens: '100/min' } });
    await limiter.setLimits('k', { tokens: '900/min' }, { merge });
    await (await limiter.tryAcquire('k', { cost: { tokens: 500 } })).settle({ tokens: 300 });
    await tryConsumeAll([200, 100].map((tokens) => ({ limiter, key: 'k', cost: { tokens } })));
    expect(await used()).toEqual([3, 600]);
  });

  it('can bring a log or a concurrency limit', async () => {
    const { limiter } = await withPlans({ limits: { a: '9/min', b: '9/min' } });
    await limiter.setLimits('k', { a: slidingLog({ limit: 9, per: '1m' }), b: concurrency({ limit: 1 }) }, { merge });
    const [held, refused] = await atOnce(2, () => limiter.tryAcquire('k', { label: 'x' }));
    expect([held.allowed, refused.allowed]).toEqual([true, false]);
    expect(await limiter.history('k')).toMatchObject([{ label: 'x' }]);
    await held.release();
  });

  it("wakes a waiter, and judges each waiter by its own tier's other limits", async () => {
    const { limiter, quiet, at } = await withPlans();
    await limiter.setLimits('k', { month: '1/calendar month' }, { merge });
    await limiter.tryConsume('k');
    const first = watch(limiter.acquire('k'));
    await quiet();
    await limiter.setLimits('k', { month: '50/calendar month' }, { merge });
    await first.done;
    const [small, large] = [{}, { tier: 'pro', cost: 4 }].map((options) => watch(limiter.acquire('k', options)));
    await quiet();
    at(1000);
    await Promise.all([small.done, large.done]);
    expect([first.state, small.state, large.state]).toEqual(['resolved', 'resolved', 'resolved']);
  });
}
