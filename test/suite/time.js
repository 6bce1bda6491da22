import { createLimiter, fixedWindow, slidingLog, tokenBucket } from 'headgate';
import { expect, it } from 'vitest';
import { DAY, EACH_RATE, START } from './kit.js';

export function timeTests({ makeStore, setup, timeline }) {
  it.each(EACH_RATE)('%s: a clock that steps back 11 s gains nothing and locks nobody out', (_, rate) =>
    timeline(rate(5, '1s'), [
      [20_000, 5, { allowed: true }],
      [9000, 5, { allowed: false, remaining: 0, retryAfterMs: 1000 }],
      [9999, 5, { allowed: false, retryAfterMs: 1 }],
      [10_000, 5, { allowed: true }],
    ]),
  );

  it.each(EACH_RATE)("%s: a time up to 2 s behind counts as the record's", (_, rate) =>
    timeline(rate(5, '1s'), [
      [20_000, 4, { allowed: true }],
      [18_000, 1, { allowed: true, remaining: 0 }],
      [19_999, 5, { allowed: false, retryAfterMs: 1000 }],
      [20_999, 5, { allowed: false, retryAfterMs: 1 }],
    ]),
  );

  it('clamps from 2,001 ms behind', () =>
    timeline('1/s', [
      [20_000, 1, { allowed: true }],
      [17_999, 1, { retryAfterMs: 1000 }],
      [18_999, 1, { allowed: true }],
    ]));

  it('mints nothing when two clocks a second apart take turns', () =>
    timeline(tokenBucket({ capacity: 10, refill: 10, per: '1s' }), [
      [5000, 10, { allowed: true }],
      [4000, 1, { allowed: false }],
      [5000, 1, { allowed: false }],
      [4000, 1, { allowed: false }],
      [5100, 2, { allowed: false, remaining: 1 }],
    ]));

  it('does not bring back what had left before the clock stepped back', () =>
    timeline(
      ['2/s', '10/min'],
      [
        [10_000, 2, { allowed: true }],
        [20_000, { limits: '10/min' }, { allowed: true }],
        [10_000, 0, { limits: [{ used: 0 }, { used: 3 }] }],
      ],
    ));

  it("judges the ttl of stored limits by the caller's clock alone", async () => {
    const { limiter, at } = await setup({ limits: '1/s' });
    at(10_000);
    await limiter.setLimits('k', '9/s', { ttl: 500 });
    at(11_000);
    expect((await limiter.tryConsume('k')).limit).toBe(1);
    at(10_100);
    expect((await limiter.peek('k')).limit).toBe(9);
  });

  it('keeps what a block had left when the clock steps back', async () => {
    const { limiter, at } = await setup({ limits: '1/s' });
    at(DAY);
    await limiter.block('k', '5s');
    at(0);
    expect(await limiter.tryConsume('k')).toMatchObject({ reason: 'blocked', retryAfterMs: 5000 });
    at(5000);
    expect((await limiter.tryConsume('k')).allowed).toBe(true);
  });

  it('shows a clamp to peek and history without storing it', async () => {
    const { limiter, at } = await setup({ limits: slidingLog({ limit: 1, per: '1s' }) });
    at(20_000);
    await limiter.tryConsume('k');
    at(0);
    expect((await limiter.peek('k')).retryAfterMs).toBe(1000);
    expect(await limiter.history('k')).toEqual([{ at: START, cost: 1 }]);
    at(20_400);
    expect((await limiter.tryConsume('k')).retryAfterMs).toBe(600);
  });

  it('counts for 60 days, then resets', () =>
    timeline({ sliding: '2/60d', fixed: fixedWindow({ limit: 2, per: '60d', align: 'first-call' }) }, [
      [0, 2, { allowed: true, resetAfterMs: 60 * DAY }],
      [60 * DAY - 1, 1, { limits: [{ retryAfterMs: 1 }, { retryAfterMs: 1 }] }],
      [60 * DAY, 2, { allowed: true }],
    ]));

  it.each(EACH_RATE)('%s: works from time 0', async (_, rate) => {
    const { limiter, clock } = await setup({ limits: rate(1, '1s') });
    clock.set(0);
    expect((await limiter.tryConsume('k')).allowed).toBe(true);
    expect((await limiter.tryConsume('k')).retryAfterMs).toBe(1000);
  });

  it('takes any object with now() as a clock, in whole milliseconds', async () => {
    let now = START + 0.25;
    const store = await makeStore({ clock: { now: () => now } });
    const limiter = createLimiter({ name: 'test', limits: '1/s', store, onStoreError: 'throw' });
    await limiter.tryConsume('k');
    now += 400.125;
    expect((await limiter.tryConsume('k')).retryAfterMs).toBe(600);
  });

  it('tells the real time when given no clock', async () => {
    const limits = slidingLog({ limit: 1, per: '1h' });
    const limiter = createLimiter({ name: 'test', limits, store: await makeStore({}), onStoreError: 'throw' });
    const before = Date.now();
    await limiter.tryConsume('k');
    const { allowed, retryAfterMs } = await limiter.tryConsume('k');
    const [{ at }] = await limiter.history('k');
    const after = Date.now();
    expect(allowed).toBe(false);
    expect(at).toBeGreaterThanOrEqual(before);
    expect(at).toBeLessThanOrEqual(after);
    expect(retryAfterMs).toBeGreaterThanOrEqual(3_600_000 - (after - before));
    expect(retryAfterMs).toBeLessThanOrEqual(3_600_000);
  });
}
