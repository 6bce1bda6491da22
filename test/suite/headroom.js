import { calendarWindow, concurrency, tryAcquireAll, tryConsumeAll } from 'headgate';
import { expect, it } from 'vitest';
import { atOnce, countAllowed, EACH_RATE } from './kit.js';

export function headroomTests({ setup, timeline }) {
  it.each([
    [0.07, 100, 7],
    [0.29, 100, 29],
    [0.57, 100, 57],
    [0.25, 10, 2],
    [1 / 3, 3, 1],
    [0.999, 10, 9],
    [0.29, 1e14, 2.9e13],
  ])('leaves %d of %d, which is %d', async (headroom, limit, left) => {
    const { limiter } = await setup({ limits: `${limit}/min` });
    expect((await limiter.peek('k', { headroom, cost: limit - left + 1 })).reason).toBe('too-large');
    expect(await limiter.tryConsume('k', { headroom, cost: limit - left })).toMatchObject({ remaining: left });
    expect(await limiter.tryConsume('k', { headroom })).toMatchObject({ reason: 'limited', remaining: left });
    expect(await limiter.tryConsume('k', { cost: left })).toMatchObject({ allowed: true, remaining: 0 });
  });

  it.each([...EACH_RATE, ['a calendar', (limit) => calendarWindow({ limit, per: 'day' })]])(
    'admits only its share of calls made at once, on %s, and gives the exact wait',
    async (_, rate) => {
      const { limiter, at } = await setup({ limits: rate(10, '1m') });
      const call = () => limiter.tryConsume('k', { headroom: 0.3 });
      const decisions = await atOnce(12, call);
      expect(countAllowed(decisions)).toBe(7);
      const { retryAfterMs } = decisions[11];
      at(retryAfterMs - 1);
      expect((await call()).allowed).toBe(false);
      at(retryAfterMs);
      expect((await call()).allowed).toBe(true);
    },
  );

  it('leaves concurrency places too', async () => {
    const { limiter } = await setup({ limits: ['100/s', concurrency({ limit: 4 })] });
    expect(countAllowed(await atOnce(4, () => limiter.tryAcquire('k', { headroom: 0.5 })))).toBe(2);
    expect(countAllowed(await atOnce(4, () => limiter.tryAcquire('k')))).toBe(2);
  });

  it('is a share of the limits in force', async () => {
    const { limiter } = await setup({ limits: '10/min' });
    await limiter.setLimits('k', '100/min');
    expect((await limiter.tryConsume('k', { cost: 200, partial: true, headroom: 0.2 })).granted).toBe(80);
  });

  it('bounds a partial grant', () =>
    timeline('10/s', [
      [0, { cost: 5, partial: true, headroom: 0.3 }, { granted: 5, remaining: 5 }],
      [0, { cost: 5, partial: true, headroom: 0.3 }, { granted: 2, remaining: 3 }],
      [0, { cost: 5, partial: true, headroom: 0.3 }, { allowed: false, granted: 0, remaining: 3 }],
    ]));

  it('blocks only a call that is over the limit itself', () =>
    timeline(
      '4/s',
      [
        [0, 3, { allowed: true }],
        [0, { headroom: 0.5 }, { reason: 'limited', retryAfterMs: 1000, remaining: 1 }],
        [0, 1, { allowed: true }],
        [0, { headroom: 0.5 }, { reason: 'limited', retryAfterMs: 60_000 }],
        [5000, 1, { reason: 'blocked' }],
      ],
      { blockFor: '1m' },
    ));

  it.each([tryConsumeAll, tryAcquireAll])("is each entry's own in %o", async (decideAll) => {
    const { limiter, used } = await setup({ limits: '4/s' });
    const entries = (cost) => [
      { limiter, key: 'k', cost, headroom: 0.5 },
      { limiter, key: 'other', cost: 2 },
    ];
    expect((await decideAll(entries(2))).allowed).toBe(true);
    expect((await decideAll(entries(1))).reason).toBe('limited');
    expect([await used(), await used('other')]).toEqual([[2], [2]]);
  });
}
