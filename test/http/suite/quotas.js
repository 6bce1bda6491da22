import { calendarWindow, createLimiter } from 'headgate';
import { expect, test } from 'vitest';
import { rateLimitFields, times } from '../support/client.js';
import { stoppedTime } from '../support/kit.js';

const DAY_S = 86_400;

export function quotas({ start, header }) {
  /** Two days before the end of Berlin's October, which a clock change makes an hour longer. */
  function lateOctober() {
    const time = stoppedTime();
    time.clock.set(Date.parse('2026-10-29T23:00Z'));
    return time;
  }
  const [windowS, resetS] = [31 * DAY_S + 3600, 2 * DAY_S];
  const inBerlin = calendarWindow({ limit: 1, per: 'month', timeZone: 'Europe/Berlin' });

  test("takes each customer's zone and billing day from a limits function", async () => {
    const { store, clock } = lateOctober();
    const customers = {
      a: { timeZone: 'Asia/Tokyo', anchor: '2026-01-31' },
      b: { timeZone: 'America/New_York', anchor: new Date('2026-07-02T04:00Z') },
    };
    const key = header('x-customer');
    const limits = async (request) => ({
      burst: '9/s',
      month: calendarWindow({ limit: 5, per: 'month', ...customers[key(request)] }),
    });
    const app = await start({ store, key, limits, cost: { month: 3 } });
    const [a, b] = [{ 'x-customer': 'a' }, { 'x-customer': 'b' }];
    expect(await app.statuses([a, b, a, b])).toEqual([200, 200, 429, 429]);
    const ends = ['2026-10-30T15:00Z', '2026-11-02T05:00Z'].map(Date.parse);
    expect(app.permits.map((permit) => permit.limits[1].periodEnd)).toEqual(ends);
    clock.set(ends[0]);
    expect(await app.statuses([a, b])).toEqual([200, 429]);
  });

  test("gives a customer's bad zone to the error handler", async () => {
    const app = await start({ limits: () => ({ ...inBerlin, timeZone: 'Berlin' }) });
    expect([(await app.get()).status, app.permits]).toEqual([500, []]);
  });

  test('keeps what was used from one tier to the next, until the month ends', async () => {
    const { store, clock } = lateOctober();
    const tiers = { free: '1/calendar month', pro: calendarWindow({ limit: 3, per: 'month' }) };
    const app = await start({ store, tiers, tier: header('x-plan') });
    const [free, pro] = [{ 'x-plan': 'free' }, { 'x-plan': 'pro' }];
    expect(await app.statuses([free, free, pro, pro, pro])).toEqual([200, 429, 200, 200, 429]);
    clock.set(Date.parse('2026-11-01T00:00Z'));
    expect(await app.statuses([free, free])).toEqual([200, 429]);
  });

  test('heeds a merged quota, and keeps the burst limit', async () => {
    const { store, clock } = lateOctober();
    const limiter = createLimiter({ store, limits: { burst: '2/s', month: inBerlin } });
    await limiter.setLimits('k', { month: { ...inBerlin, limit: 3 } }, { merge: true });
    const app = await start({ limiter, key: () => 'k' });
    expect(await app.statuses(times(3))).toEqual([200, 200, 429]);
    clock.advance('1s');
    expect(await app.statuses(times(2))).toEqual([200, 429]);
  });

  test.each(
    Object.entries({
      'draft-6': {
        'ratelimit-policy': `1;w=${windowS}`,
        'ratelimit-limit': '1',
        'ratelimit-remaining': '0',
        'ratelimit-reset': `${resetS}`,
      },
      'draft-7': { 'ratelimit-policy': `1;w=${windowS}`, ratelimit: `limit=1, remaining=0, reset=${resetS}` },
      'draft-8': { 'ratelimit-policy': `"month";q=1;w=${windowS}`, ratelimit: `"month";r=0;t=${resetS}` },
    }),
  )("sends this month's length and end in %s", async (headers, fields) => {
    const { store, clock } = lateOctober();
    const app = await start({ store, limits: inBerlin, headers });
    expect([await app.get(), await app.get()].map(rateLimitFields)).toEqual([
      fields,
      { ...fields, 'retry-after': `${resetS}` },
    ]);
    clock.advance('2d');
    expect((await app.get()).headers['ratelimit-policy']).toMatch(new RegExp(`;w=${30 * DAY_S}$`));
  });

  test("sends the month's end in legacy headers", async () => {
    const app = await start({ store: lateOctober().store, limits: inBerlin, headers: 'legacy' });
    const beforeS = Date.now() / 1000;
    for (const refusal of [{}, { 'retry-after': `${resetS}` }]) {
      const { 'x-ratelimit-reset': reset, ...others } = rateLimitFields(await app.get());
      expect(others).toEqual({ 'x-ratelimit-limit': '1', 'x-ratelimit-remaining': '0', ...refusal });
      expect(reset - resetS).toBeGreaterThanOrEqual(beforeS);
      expect(reset - resetS).toBeLessThanOrEqual(Date.now() / 1000 + 1);
    }
  });
}
