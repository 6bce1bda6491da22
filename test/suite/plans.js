import { fixedWindow, gcra, slidingLog, slidingWindow, tokenBucket } from 'headgate';
import { expect, it } from 'vitest';
import { atOnce, countAllowed, DAY, EACH_RATE } from './kit.js';

const tiers = { free: '2/hour', pro: ['5/hour', '3/s'], internal: 'unlimited' };
const bucket = (refill) => tokenBucket({ capacity: 10, refill, per: '1s' });

export function planTests({ setup, timeline }) {
  it('keeps what was used across a change of tier', () =>
    timeline(
      '1/hour',
      [
        [0, { tier: 'free', cost: 2 }, { allowed: true, limit: 2 }],
        [0, { tier: 'pro' }, { allowed: true, limits: [{ used: 3 }, { used: 1 }] }],
        [0, { tier: 'internal', cost: 99 }, { allowed: true, limit: Infinity }],
        [0, { tier: 'gone' }, { allowed: false, limit: 1, remaining: 0, limits: [{ used: 3 }] }],
      ],
      { tiers, onUnknownTier: 'default' },
    ));

  it.each(EACH_RATE)('%s: a raised count applies at once', async (_, rate) => {
    const { limiter, limiterOf } = await setup({ limits: rate(5, '1m') });
    await limiter.tryConsume('k', { cost: 5 });
    const raised = limiterOf({ limits: rate(8, '1m') });
    expect(countAllowed(await atOnce(5, () => raised.tryConsume('k')))).toBe(3);
  });

  it.each(EACH_RATE)('%s: a count cut below what is used refuses for a finite time', (name, rate) => {
    const waitMs = name === 'tokenBucket' || name === 'gcra' ? 48_000 : 60_000;
    const limits = rate(5, '1m');
    return timeline(rate(10, '1m'), [
      [0, 8, { allowed: true }],
      [0, { limits }, { allowed: false, reason: 'limited', remaining: 0, retryAfterMs: waitMs, limits: [{ used: 8 }] }],
      [waitMs, { limits }, { allowed: true, remaining: 4 }],
    ]);
  });

  it('applies a changed rate to the time since the last charge', () =>
    timeline(bucket(1), [
      [0, 10, { allowed: true }],
      [1000, { limits: bucket(4), cost: 0 }, { remaining: 4 }],
      [1000, 0, { remaining: 1 }],
    ]));

  it('ends usage when it would have ended before the rate was lowered', () =>
    timeline(bucket(10), [
      [0, 10, { allowed: true }],
      [500, { limits: bucket(1), cost: 5 }, { remaining: 0, retryAfterMs: 500, resetAfterMs: 500 }],
      [1000, { limits: bucket(1), cost: 5 }, { allowed: true, remaining: 5, resetAfterMs: 5000 }],
    ]));

  it('keeps usage across a change of precision or alignment', async () => {
    const limitsOf = (precision, align) => ({
      sliding: slidingWindow({ limit: 5, per: '1h', precision }),
      fixed: fixedWindow({ limit: 5, per: '1h', align }),
    });
    const used = (count) => ({ limits: [{ used: count }, { used: count }] });
    await timeline(limitsOf('1m', 'epoch'), [
      [10, 2, used(2)],
      [20, { limits: limitsOf(1, 'first-call') }, used(3)],
      [30, 1, used(4)],
    ]);
  });

  it('counts apart when the name, algorithm or period differs, and leaves the rest alone', () =>
    timeline({ a: gcra({ limit: 5, per: '1m' }) }, [
      [0, 4, { remaining: 1 }],
      [0, { limits: { b: gcra({ limit: 5, per: '1m' }) } }, { remaining: 4 }],
      [0, { limits: { a: gcra({ limit: 5, per: '2m' }) } }, { remaining: 4 }],
      [0, { limits: { a: tokenBucket({ capacity: 5, refill: 5, per: '1m' }) } }, { remaining: 4 }],
      [0, { limits: { a: slidingLog({ limit: 5, per: '1m' }) } }, { remaining: 4 }],
      [0, { limits: { a: '5/min' } }, { remaining: 4 }],
      [0, 1, { remaining: 0 }],
    ]));

  it('lets old and new code share a key in a rolling deploy', () =>
    timeline(
      ['9/s', '9/min'],
      [
        [0, 1, { allowed: true }],
        [0, { limits: ['9/hour', '9/min'], cost: 2 }, { limits: [{ used: 2 }, { used: 3 }] }],
        [0, 1, { limits: [{ used: 2 }, { used: 4 }] }],
        [0, { limits: ['9/min', '9/s', '9/hour'] }, { limits: [{ used: 5 }, { used: 3 }, { used: 3 }] }],
      ],
    ));

  it("puts stored limits over the call's, and the call's over the tier's", async () => {
    const { limiter, limiterOf } = await setup({ limits: '1/hour', tiers });
    const call = { tier: 'free', limits: '7/hour' };
    expect((await limiter.tryConsume('k', call)).limit).toBe(7);
    await limiterOf({ limits: '1/s' }).setLimits('k', '9/hour');
    expect(await limiter.tryConsume('k', call)).toMatchObject({ limit: 9, remaining: 7 });
    expect(await limiter.tryConsume('k', { tier: 'internal' })).toMatchObject({ limit: 9, remaining: 6 });
    expect((await limiter.peek('other')).limit).toBe(1);
    await limiter.clearLimits('k');
    expect(await limiter.tryConsume('k', call)).toMatchObject({ limit: 7, remaining: 3 });
  });

  it('gives stored limits back as a named record', async () => {
    const { limiter } = await setup({ limits: '1/s' });
    expect(await limiter.getLimits('k')).toBeUndefined();
    await limiter.setLimits('k', ['5/90s', gcra({ limit: 1e14, per: '1d', burst: 99_999_999_999_999 })]);
    expect(await limiter.getLimits('k')).toEqual({
      '90s': { algorithm: 'slidingWindow', limit: 5, per: 90_000 },
      '1d': { algorithm: 'gcra', limit: 1e14, per: DAY, burst: 99_999_999_999_999 },
    });
    await limiter.setLimits('k', { 'é"\n\ud800': '1/s' });
    expect(Object.keys(await limiter.getLimits('k'))).toEqual(['é"\n\ud800']);
    expect((await limiter.peek('k')).limits[0].name).toBe('é"\n\ud800');
    await limiter.clearLimits('k');
    expect(await limiter.getLimits('k')).toBeUndefined();
  });

  it('stores "unlimited"', async () => {
    const { limiter } = await setup({ limits: '1/s' });
    await limiter.setLimits('k', 'unlimited');
    expect(await limiter.getLimits('k')).toEqual({});
    expect(await limiter.tryConsume('k', { cost: 50 })).toMatchObject({ allowed: true, limit: Infinity });
  });

  it('charges stored limits by name', async () => {
    const { limiter, used } = await setup({ limits: { tokens: '10/min' } });
    await limiter.setLimits('k', { requests: '5/min', tokens: '1000/min' });
    await limiter.tryConsume('k', { cost: { tokens: 700 } });
    expect(await used()).toEqual([1, 700]);
  });

  it('drops stored limits when their ttl ends, and keeps the usage', async () => {
    const { limiter, at } = await setup({ limits: '1/hour' });
    await limiter.setLimits('k', '9/hour', { ttl: '1m' });
    at(59_999);
    expect((await limiter.tryConsume('k')).limit).toBe(9);
    at(60_000);
    expect(await limiter.getLimits('k')).toBeUndefined();
    expect(await limiter.tryConsume('k')).toMatchObject({ allowed: false, limit: 1 });
  });

  it('keeps stored limits through a reset and any length of idleness', async () => {
    const { limiter, at } = await setup({ limits: '1/s' });
    await limiter.setLimits('k', '2/s', { ttl: '1s' });
    await limiter.setLimits('k', '9/s');
    await limiter.tryConsume('k', { cost: 9 });
    await limiter.reset('k');
    expect((await limiter.peek('k')).remaining).toBe(9);
    at(3650 * DAY);
    expect((await limiter.tryConsume('k')).limit).toBe(9);
  });
}
