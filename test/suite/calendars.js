import { readFileSync } from 'node:fs';
import { calendarWindow, tryAcquireAll, tryConsumeAll } from 'headgate';
import { expect, it } from 'vitest';
import { atOnce, countAllowed, DAY, watch } from './kit.js';

const PERIODS = JSON.parse(readFileSync(new URL('../vectors/calendar.json', import.meta.url), 'utf8'));
const HOUR = 3_600_000;

const utc = (text) => Date.parse(`${text}Z`);
const monthly = (limit, more) => calendarWindow({ limit, per: 'month', ...more });
const periodOf = ({ limits: [{ periodStart, periodEnd }] }) => [periodStart, periodEnd];

export function calendarTests({ setup }) {
  async function startingAt(text, options) {
    const kit = await setup(options);
    const goTo = (moment) => kit.clock.set(utc(moment));
    goTo(text);
    return { ...kit, goTo };
  }

  it.each(['given with the call', 'stored'])('finds all 200 recorded periods, for limits %s', async (where) => {
    const { limiter, clock } = await setup({ limits: '1/s' });
    const decisions = await atOnce(PERIODS.length, (index) => {
      const [per, timeZone, anchor, now] = PERIODS[index];
      const limits = calendarWindow({ limit: 1, per, timeZone, anchor: anchor ?? undefined });
      clock.set(now);
      if (where !== 'stored') return limiter.tryConsume(index, { limits });
      return Promise.all([limiter.setLimits(index, limits), limiter.tryConsume(index)]).then(
        ([, decision]) => decision,
      );
    });
    expect(PERIODS).toHaveLength(200);
    expect(decisions.map(({ limits }) => limits)).toMatchObject(
      PERIODS.map(([name, , , now, periodStart, periodEnd]) => [
        { name, used: 1, periodStart, periodEnd, perMs: periodEnd - periodStart, resetAfterMs: periodEnd - now },
      ]),
    );
  });

  it('gives one quota in a month with a clock change, and says when the next comes', async () => {
    const { limiter, goTo } = await startingAt('2026-10-01T12:00', {
      limits: monthly(3, { timeZone: 'Europe/Berlin' }),
    });
    expect(countAllowed(await atOnce(5, () => limiter.tryConsume('k')))).toBe(3);
    goTo('2026-10-29T23:00');
    expect(await limiter.tryConsume('k')).toMatchObject({
      reason: 'limited',
      retryAfterMs: 2 * DAY,
      limits: [{ name: 'month', perMs: 31 * DAY + HOUR, used: 3, periodEnd: utc('2026-10-31T23:00') }],
    });
    goTo('2026-10-31T22:59:59.999');
    expect(await limiter.tryConsume('k')).toMatchObject({ allowed: false, retryAfterMs: 1 });
    goTo('2026-10-31T23:00');
    const next = await atOnce(5, () => limiter.tryConsume('k'));
    expect(countAllowed(next)).toBe(3);
    for (const decision of next) expect(periodOf(decision)).toEqual([utc('2026-10-31T23:00'), utc('2026-11-30T23:00')]);
  });

  it('has a period for a key with no usage, and for no other kind of limit', async () => {
    const { limiter } = await startingAt('2027-02-10T00:00', { limits: '5/s; 9/calendar month' });
    const [burst, month] = (await limiter.peek('k')).limits;
    expect(month).toMatchObject({ used: 0, resetAfterMs: 0, perMs: 28 * DAY, periodStart: utc('2027-02-01T00:00') });
    expect(Object.keys(burst)).not.toContain('periodStart');
  });

  it('counts usage until the end of the period in which it began, whatever calendar comes later', async () => {
    const { limiter, goTo } = await startingAt('2027-01-20T00:00', { limits: monthly(2) });
    const moved = { limits: monthly(2, { anchor: '2027-01-25', timeZone: 'Asia/Tokyo' }) };
    await limiter.tryConsume('k');
    goTo('2027-01-26T00:00');
    const second = await limiter.tryConsume('k', moved);
    expect([second.remaining, ...periodOf(second)]).toEqual([0, utc('2027-01-01T00:00'), utc('2027-02-01T00:00')]);
    expect(await limiter.tryConsume('k', moved)).toMatchObject({ allowed: false, retryAfterMs: 6 * DAY });
    goTo('2027-02-01T00:00');
    expect(periodOf(await limiter.tryConsume('k', moved))).toEqual([utc('2027-01-24T15:00'), utc('2027-02-24T15:00')]);
    await limiter.reset('k');
    expect(periodOf(await limiter.tryConsume('k'))).toEqual([utc('2027-02-01T00:00'), utc('2027-03-01T00:00')]);
  });

  it('keeps usage apart by name and unit', async () => {
    const { limiter, used } = await startingAt('2027-01-20T00:00', { limits: { quota: '5/calendar month' } });
    await limiter.tryConsume('k');
    expect(await used('k', { limits: { quota: '9/calendar month' } })).toEqual([1]);
    expect(await used('k', { limits: { quota: '5/calendar week', other: '5/calendar month' } })).toEqual([0, 0]);
  });

  it('carries debt into the next period only', async () => {
    const { limiter, used, goTo } = await startingAt('2027-01-31T00:00', { limits: monthly(10) });
    for (const [key, cost] of Object.entries({ small: 14, large: 95 }))
      await (await limiter.tryAcquire(key)).settle(cost);
    expect(await limiter.peek('small', { cost: 6 })).toMatchObject({ retryAfterMs: DAY, resetAfterMs: 29 * DAY });
    expect(await limiter.peek('small', { cost: 7 })).toMatchObject({ retryAfterMs: 29 * DAY });
    goTo('2027-02-27T00:00');
    expect(await limiter.tryConsume('small')).toMatchObject({ remaining: 5, resetAfterMs: 2 * DAY });
    expect(await limiter.tryConsume('large')).toMatchObject({ retryAfterMs: 2 * DAY, limits: [{ used: 85 }] });
    goTo('2027-03-01T00:00');
    expect([await used('small'), await used('large')]).toEqual([[0], [0]]);
  });

  it('takes a lowered limit for no debt', async () => {
    const { limiter, used, goTo } = await startingAt('2027-01-31T00:00', {
      limits: monthly(2),
      tiers: { pro: monthly(9) },
    });
    await limiter.tryConsume('k', { tier: 'pro', cost: 9 });
    expect(await limiter.tryConsume('k')).toMatchObject({ allowed: false, retryAfterMs: DAY });
    goTo('2027-02-01T00:00');
    expect(await used()).toEqual([0]);
  });

  it('refunds within a period, and charges a late settle to the new one', async () => {
    const { limiter, used, goTo } = await startingAt('2027-01-31T23:59', { limits: monthly(10) });
    const [early, late, settled] = await atOnce(3, () => limiter.tryAcquire('k', { cost: 3 }));
    await early.refund();
    expect(await used()).toEqual([6]);
    goTo('2027-02-01T00:01');
    await settled.settle(5);
    await late.refund();
    expect(await used()).toEqual([2]);
  });

  it('gives no second quota when the clock steps back over the start of a period', async () => {
    const { limiter, goTo } = await startingAt('2027-02-01T00:00:05', { limits: monthly(1) });
    await limiter.tryConsume('k');
    for (const moment of ['2027-01-31T23:59:50', '2027-02-10T00:00', '2027-02-28T23:59:59']) {
      goTo(moment);
      expect((await limiter.tryConsume('k')).allowed, moment).toBe(false);
    }
  });

  it('frees a key within a period when the clock was years ahead', async () => {
    const { limiter, goTo } = await startingAt('2037-01-10T00:00', { limits: monthly(1) });
    await limiter.tryConsume('k');
    goTo('2027-01-10T00:00');
    expect(await limiter.tryConsume('k')).toMatchObject({ allowed: false, retryAfterMs: 31 * DAY });
  });

  it('takes part in joint decisions, stored too', async () => {
    const { limiter, limiterOf, used, goTo } = await startingAt('2027-01-31T00:00', { limits: '5/s' });
    const team = limiterOf({ name: 'team', limits: '3/calendar day' });
    await limiter.setLimits('k', monthly(2, { timeZone: 'America/New_York' }));
    const entries = [team, limiter].map((each) => ({ limiter: each, key: 'k' }));
    await (await tryAcquireAll(entries)).settle(2);
    expect(await tryConsumeAll(entries)).toMatchObject({ allowed: false, retryAfterMs: DAY + 5 * HOUR });
    expect([await used(), (await team.peek('k')).remaining]).toEqual([[2], 1]);
    goTo('2027-02-01T05:00');
    expect((await tryConsumeAll(entries)).limits).toMatchObject([{ used: 1 }, { used: 1, perMs: 28 * DAY }]);
  });

  it('gives stored calendar windows back as plain JSON', async () => {
    const { limiter } = await setup({ limits: '5/s' });
    await limiter.setLimits('k', { m: monthly(2, { timeZone: 'Asia/Tokyo', anchor: new Date(86_400_000) }) });
    const stored = { m: { algorithm: 'calendarWindow', limit: 2, per: 'month', timeZone: 'Asia/Tokyo', anchor: DAY } };
    expect(await limiter.getLimits('k')).toEqual(stored);
    expect((await limiter.inspect('k')).storedLimits).toEqual(stored);
  });

  it('serves a waiter when the period ends, and turns one away who cannot wait for that', async () => {
    const { limiter, quiet, goTo } = await startingAt('2027-01-30T00:00', { limits: monthly(1) });
    await limiter.tryConsume('k');
    await expect(limiter.acquire('k', { maxWait: '47h' })).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
    const waiter = watch(limiter.acquire('k', { maxWait: '49h' }));
    await quiet();
    goTo('2027-01-31T23:59:59.999');
    await quiet();
    expect(waiter.state).toBe('pending');
    goTo('2027-02-01T00:00');
    await waiter.done;
    expect(periodOf(waiter.value)).toEqual([utc('2027-02-01T00:00'), utc('2027-03-01T00:00')]);
  });
}
