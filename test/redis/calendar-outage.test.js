import { calendarWindow, manualClock } from 'headgate';
import Redis from 'ioredis';
import { expect, it, onTestFinished } from 'vitest';
import { freePort } from '../support/redis-server.js';
import { countAllowed, limiterOn, times, watch } from './harness.js';

const quota = calendarWindow({ limit: 10, per: 'month', timeZone: 'Europe/Berlin', anchor: '2026-01-31' });
const MARCH = { periodStart: Date.parse('2027-02-28T00:00+01:00'), periodEnd: Date.parse('2027-03-31T00:00+02:00') };
const inMarch = { ...MARCH, perMs: MARCH.periodEnd - MARCH.periodStart };

/** A limiter whose Redis is not there, a minute before the period's end. */
async function inOutage(onStoreError, storeOptions) {
  const client = new Redis({ host: '127.0.0.1', port: await freePort(), enableOfflineQueue: false });
  client.on('error', () => {});
  onTestFinished(() => client.disconnect());
  const clock = manualClock(MARCH.periodEnd - 60_000);
  const limits = { burst: '100/s', quota };
  const limiter = limiterOn(client, { limits, onStoreError }, { clock, timeout: 50, ...storeOptions });
  watch(limiter);
  return { limiter, clock };
}

it.each([
  [1, 10],
  [3, 4],
])("'local' with %i instances allows %i in each period of the limit's own calendar", async (instances, share) => {
  const { limiter, clock } = await inOutage('local', { instances });
  expect(countAllowed(await times(12, () => limiter.tryConsume('k')))).toBe(share);
  expect(await limiter.tryConsume('k')).toMatchObject({
    degraded: true,
    retryAfterMs: 60_000,
    limits: [{ name: 'burst' }, { limit: share, used: share, ...inMarch }],
  });
  clock.advance('1m');
  expect(countAllowed(await times(12, () => limiter.tryConsume('k')))).toBe(share);
  expect((await limiter.peek('k')).limits[1].periodStart).toBe(MARCH.periodEnd);
});

it("'local' carries a permit's debt into the next period", async () => {
  const { limiter, clock } = await inOutage('local', { instances: 2 });
  await (await limiter.tryAcquire('k', { cost: { quota: 2 } })).settle({ quota: 8 });
  clock.advance('1m');
  expect((await limiter.peek('k')).limits[1]).toMatchObject({ limit: 5, used: 3, periodStart: MARCH.periodEnd });
});

it.each([
  ['allow', { allowed: true, remaining: 10 }],
  ['deny', { reason: 'unavailable', remaining: 0 }],
])("'%s' reports the period, with nothing used", async (policy, expected) => {
  const { limiter } = await inOutage(policy, { instances: 3 });
  expect(await limiter.tryConsume('k')).toMatchObject({
    ...expected,
    degraded: true,
    limits: [{ name: 'burst' }, { limit: 10, used: 0, resetAfterMs: 0, ...inMarch }],
  });
  expect((await limiter.tryConsume('k', { limits: quota })).limits).toMatchObject([inMarch]);
});
