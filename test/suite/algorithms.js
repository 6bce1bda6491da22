import { fixedWindow, gcra, slidingLog, slidingWindow, tokenBucket } from 'headgate';
import { expect, it } from 'vitest';
import { atOnce, countAllowed, DAY, EACH_RATE } from './kit.js';

const PASSES = { allowed: true, retryAfterMs: 0 };
const waits = (retryAfterMs) => ({ allowed: false, reason: 'limited', granted: 0, retryAfterMs });

export function algorithmTests({ setup, timeline }) {
  it('reports a whole decision, in JSON too', async () => {
    const { limiter, at } = await setup({ limits: ['3/s', '10/min'] });
    await limiter.tryConsume('k', { cost: 2 });
    at(400);
    const status = { limiter: 'test', used: 2 };
    expect(JSON.parse(JSON.stringify(await limiter.tryConsume('k', { cost: 2 })))).toEqual({
      ...waits(600),
      limit: 3,
      remaining: 1,
      resetAfterMs: 600,
      degraded: false,
      limits: [
        { ...status, name: '1s', limit: 3, perMs: 1000, remaining: 1, retryAfterMs: 600, resetAfterMs: 600 },
        { ...status, name: '1m', limit: 10, perMs: 60_000, remaining: 8, retryAfterMs: 0, resetAfterMs: 59_600 },
      ],
    });
  });

  it('keeps the limits of a decision as they were when it was made', async () => {
    const { limiter, at } = await setup({ limits: ['3/s', '10/min'] });
    const first = await limiter.tryConsume('k');
    at(500);
    await limiter.tryConsume('k', { cost: 2 });
    expect(first.reason).toBeUndefined();
    expect(first.limits).toMatchObject([
      { used: 1, remaining: 2, resetAfterMs: 1000 },
      { used: 1, remaining: 9, resetAfterMs: 60_000 },
    ]);
  });

  it('makes the second call of 1/10s wait 10 s', () =>
    timeline('1/10s', [
      [0, 1, { ...PASSES, granted: 1, limit: 1, remaining: 0, resetAfterMs: 10_000 }],
      [0, 1, waits(10_000)],
    ]));

  it.each(EACH_RATE)('%s: a refusal spends nothing, and its wait is the shortest', async (name, rate) => {
    const waitMs = name === 'tokenBucket' || name === 'gcra' ? 3000 : 10_000;
    await timeline(rate(10, '10s'), [
      [0, 100, { allowed: false, reason: 'too-large', retryAfterMs: Infinity, granted: 0, remaining: 10 }],
      [0, 8, { ...PASSES, granted: 8, remaining: 2 }],
      [0, 5, { ...waits(waitMs), remaining: 2 }],
      [0, 1, { ...PASSES, remaining: 1 }],
      [waitMs - 1, 4, waits(1)],
      [waitMs, 4, PASSES],
    ]);
  });

  it.each(EACH_RATE)('%s: a limit of 0 makes every cost above 0 too large', (_, rate) =>
    timeline(rate(0, '1s'), [
      [0, 1, { allowed: false, reason: 'too-large', retryAfterMs: Infinity, limit: 0, remaining: 0 }],
      [0, { cost: 5, partial: true }, { allowed: false, reason: 'too-large', retryAfterMs: Infinity }],
      [0, 0, { ...PASSES, granted: 0, resetAfterMs: 0 }],
    ]),
  );

  it.each(EACH_RATE)('%s: answers calls made in one turn in order', async (_, rate) => {
    const { limiter } = await setup({ limits: rate(60, '1m') });
    const decisions = await atOnce(100, () => limiter.tryConsume('k'));
    expect(decisions.map(({ allowed, remaining }) => [allowed, remaining])).toEqual(
      Array.from({ length: 100 }, (_, index) => [index < 60, Math.max(0, 59 - index)]),
    );
  });

  it.each(EACH_RATE)('%s: counts single units at a limit of 10^14', (_, rate) =>
    timeline(rate(1e14, '400d'), [
      [0, 1e14 - 2, { ...PASSES, granted: 99_999_999_999_998, remaining: 2 }],
      [0, 3, { allowed: false, remaining: 2 }],
      [0, 2, { ...PASSES, remaining: 0 }],
      [400 * DAY, 1, { ...PASSES, remaining: 99_999_999_999_999 }],
    ]),
  );

  it('does not let 1/hour pass twice across the top of the hour', () =>
    timeline('1/hour', [
      [59_000, 1, PASSES],
      [3_600_000, 1, waits(59_000)],
    ]));

  it('lets 11 through a window edge at 10/s, not 19 or 20', async () => {
    const { limiter, at } = await setup({ limits: '10/s' });
    const burst = async (ms, count) => {
      at(ms);
      return countAllowed(await atOnce(count, () => limiter.tryConsume('k')));
    };
    expect([await burst(0, 1), await burst(990, 9), await burst(1010, 10)]).toEqual([1, 9, 1]);
  });

  it('drops a slice one period after its last charge', () =>
    timeline(slidingWindow({ limit: 3, per: 1000, precision: 100 }), [
      [10, 1, { resetAfterMs: 1000 }],
      [99, 1, PASSES],
      [100, 1, PASSES],
      [1010, 1, { ...waits(89), resetAfterMs: 90 }],
      [1010, 3, waits(90)],
      [1099, 1, { ...PASSES, remaining: 1 }],
    ]));

  it('slices a window in sixtieths by default', () =>
    timeline('3/min', [
      [0, 1, PASSES],
      [999, 1, PASSES],
      [1000, 1, PASSES],
      [1000, 2, waits(59_999)],
      [1000, 3, waits(60_000)],
    ]));

  it('drops each charge of a log exactly one period after it was made', () =>
    timeline(slidingLog({ limit: 6, per: '1m' }), [
      [0, 1, PASSES],
      [1, 2, PASSES],
      [2, 3, PASSES],
      [10, 1, waits(59_990)],
      [10, 3, waits(59_991)],
      [10, 4, { ...waits(59_992), resetAfterMs: 59_992 }],
      [60_001, 3, { ...PASSES, remaining: 0 }],
    ]));

  it('starts fixed windows at multiples of the period', () =>
    timeline(fixedWindow({ limit: 2, per: '10s' }), [
      [9000, 2, { ...PASSES, resetAfterMs: 1000 }],
      [9999, 1, waits(1)],
      [10_000, 2, { ...PASSES, resetAfterMs: 10_000 }],
    ]));

  it('starts a first-call window at each first charge, and not at a refusal or a cost of 0', () =>
    timeline(fixedWindow({ limit: 2, per: '10s', align: 'first-call' }), [
      [1000, 0, { ...PASSES, resetAfterMs: 0 }],
      [2000, 3, { reason: 'too-large' }],
      [3000, 1, { resetAfterMs: 10_000 }],
      [12_999, 2, waits(1)],
      [17_000, 1, { remaining: 1, resetAfterMs: 10_000 }],
    ]));

  it('gives each key its own first-call window', async () => {
    const { limiter, at } = await setup({ limits: fixedWindow({ limit: 1, per: '10s', align: 'first-call' }) });
    await limiter.tryConsume('A');
    at(7000);
    expect(await limiter.tryConsume('B')).toMatchObject(PASSES);
    at(12_000);
    expect(await limiter.tryConsume('B')).toMatchObject(waits(5000));
  });

  it('counts the part of a token already gained', () =>
    timeline(tokenBucket({ capacity: 1, refill: 1, per: '1s' }), [
      [0, 1, PASSES],
      [200, 1, waits(800)],
    ]));

  it('loses no refill to refused calls', () =>
    timeline(tokenBucket({ capacity: 5, refill: 5, per: '1m' }), [
      [0, 5, PASSES],
      ...Array.from({ length: 119 }, (_, index) => [100 + index * 100, 1, waits(11_900 - index * 100)]),
      [12_000, 1, PASSES],
    ]));

  it('has the tokens of 3 a second at 334, 667 and 1,000 ms', () =>
    timeline(tokenBucket({ capacity: 3, refill: 3, per: '1s' }), [
      [0, 3, { resetAfterMs: 1000 }],
      [333, 1, waits(1)],
      [334, 1, PASSES],
      [666, 1, waits(1)],
      [667, 1, PASSES],
      [999, 1, waits(1)],
      [1000, 1, { ...PASSES, remaining: 0, resetAfterMs: 1000 }],
    ]));

  it('gains nothing while the bucket is full', () =>
    timeline(tokenBucket({ capacity: 2, refill: 1, per: '1s' }), [
      [0, 1, PASSES],
      [1900, 2, { ...PASSES, limit: 2, resetAfterMs: 2000 }],
      [2000, 1, waits(900)],
    ]));

  it('stays exact where refill times elapsed time is far past 2^53', () =>
    timeline(tokenBucket({ capacity: 1e14, refill: 1e14 - 1, per: '400d' }), [
      [0, 1e14, { resetAfterMs: 400 * DAY + 1 }],
      [200 * DAY, 0, { remaining: 49_999_999_999_999 }],
      [200 * DAY, 5e13, waits(1)],
      [400 * DAY, 1e14, { ...waits(1), remaining: 99_999_999_999_999 }],
    ]));

  it('refills a stepped bucket all at once', () =>
    timeline(tokenBucket({ capacity: 5, refill: 2, per: '1s', stepped: true }), [
      [300, 5, { resetAfterMs: 2700 }],
      [999, 1, waits(1)],
      [999, 3, waits(1001)],
      [1000, 1, { remaining: 1 }],
      [9000, 0, { remaining: 5 }],
    ]));

  it('times first-call steps from the charge that found the bucket full', () =>
    timeline(tokenBucket({ capacity: 4, refill: 2, per: '1s', stepped: true, align: 'first-call' }), [
      [300, 4, { resetAfterMs: 2000 }],
      [1299, 1, waits(1)],
      [1700, 2, { ...PASSES, resetAfterMs: 1600 }],
      [3500, 4, { ...PASSES, resetAfterMs: 2000 }],
      [4300, 1, waits(200)],
    ]));

  it('spaces gcra calls once the burst is spent', () =>
    timeline(gcra({ limit: 10, per: '1s', burst: 2 }), [
      [0, 3, { reason: 'too-large', limit: 2 }],
      [0, 2, { ...PASSES, limit: 2, remaining: 0, resetAfterMs: 200 }],
      [0, 1, waits(100)],
      [100, 1, PASSES],
    ]));

  it('is exact over a second at 400,000 a second', async () => {
    const { limiter, at } = await setup({ limits: gcra({ limit: 400_000, per: '1s' }) });
    await limiter.tryConsume('k', { cost: 400_000 });
    const grants = [];
    for (const ms of [0, 1, 2, 333, 999, 1000]) {
      at(ms);
      grants.push((await limiter.tryConsume('k', { cost: 1e6, partial: true })).granted);
    }
    expect(grants).toEqual([0, 400, 400, 132_400, 266_400, 400]);
  });

  it('charges no limit when another refuses', () =>
    timeline({ short: '2/s', long: fixedWindow({ limit: 3, per: '1m' }) }, [
      [0, 2, { limit: 2, remaining: 0 }],
      [0, 1, { ...waits(1000), limits: [{ used: 2 }, { used: 2 }] }],
      [1000, 2, { ...waits(59_000), limit: 3, remaining: 1, limits: [{ used: 0 }, { used: 2 }] }],
      [1000, 1, { ...PASSES, limit: 3, remaining: 0 }],
    ]));

  it('binds a refusal by the longest wait, and a tie by the latest reset', () =>
    timeline(
      ['2/s', '2/min', '2/10s'],
      [
        [0, 1, { remaining: 1, resetAfterMs: 60_000 }],
        [0, 2, { ...waits(60_000), resetAfterMs: 60_000 }],
      ],
    ));

  it('allows everything with no limits', () =>
    timeline('unlimited', [
      [0, 1e14, { ...PASSES, granted: 1e14, limit: Infinity, remaining: Infinity, resetAfterMs: 0, limits: [] }],
    ]));

  it('holds 100 limits on one key', () =>
    timeline(
      Array.from({ length: 100 }, (_, index) => `${200 - index}/${index + 1}s`),
      [
        [0, 101, { ...PASSES, limit: 101, remaining: 0 }],
        [0, 1, waits(100_000)],
      ],
    ));
}
