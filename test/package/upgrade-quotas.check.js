// Calendar windows, merges and strikes, on keys that a process of the first release works on too.
import * as current from 'headgate';
import * as currentRedis from 'headgate/redis';
import { describe, expect, it } from 'vitest';
import { forEachRun } from '../model/play.js';
import { runs } from '../model/random.js';
import { atOnce, countAllowed, DAY, START } from '../suite/kit.js';
import { sharedRedis } from '../support/shared-redis.js';
import { importRelease } from './release.js';

const [release, releaseRedis] = [await importRelease('headgate'), await importRelease('headgate/redis')];
const redis = sharedRedis();
let names = 0;

const quota = (limit, per = 'month') =>
  current.calendarWindow({ limit, per, timeZone: 'Europe/Berlin', anchor: '2026-01-31' });
const PERIOD_END = Date.parse('2027-01-31T00:00+01:00');
const burst = current.fixedWindow({ limit: 5, per: '1m' });

/** A limiter of each build, of one name. `options` are this code's alone. */
function setup(options) {
  const clock = current.manualClock(START);
  const name = `quotas${names++}`;
  const make = (api, { redisStore }, more) => {
    const store = redisStore({ client: redis.client, clock, timeout: 30_000 });
    return api.createLimiter({ name, store, limits: { burst }, onStoreError: 'throw', ...more });
  };
  const ttlMs = async () => redis.client.pttl((await redis.client.keys(`*}:${name}:k`))[0]);
  return { clock, ttlMs, old: make(release, releaseRedis), fresh: make(current, currentRedis, options) };
}

describe('the release', () => {
  it('keeps calendar usage, its debt and its TTL, but counts nothing towards it', async () => {
    const { old, fresh, clock, ttlMs } = setup({ limits: { burst, month: quota(10) } });
    await (await fresh.tryAcquire('k')).settle({ month: 13 });
    for (let minute = 0; minute < 3; minute++) {
      clock.advance('1m');
      expect(countAllowed(await atOnce(6, () => old.tryConsume('k')))).toBe(5);
    }
    expect(await ttlMs()).toBeGreaterThan(PERIOD_END - START + 28 * DAY);
    expect((await fresh.peek('k')).limits).toMatchObject([{ used: 5 }, { used: 13, periodEnd: PERIOD_END }]);
    clock.set(PERIOD_END);
    await old.tryConsume('k');
    expect((await fresh.tryConsume('k')).limits).toMatchObject([{ used: 2 }, { used: 4, periodStart: PERIOD_END }]);
  });

  it('enforces a stored calendar limit as a fixed window, counted apart, and shares the limits beside it', async () => {
    const { old, fresh, clock } = setup();
    await fresh.setLimits('k', { burst, month: quota(3) });
    expect(countAllowed(await atOnce(4, () => old.tryConsume('k')))).toBe(3);
    expect(await old.getLimits('k')).toEqual({ burst, month: current.fixedWindow({ limit: 3, per: '31d' }) });
    expect(countAllowed(await atOnce(4, () => fresh.tryConsume('k')))).toBe(2);
    clock.advance('1m');
    expect((await fresh.peek('k')).limits).toMatchObject([{ used: 0 }, { used: 2, periodEnd: PERIOD_END }]);
    expect(await fresh.getLimits('k')).toEqual({ burst, month: quota(3) });
  });

  it('ignores merges, and ends them when it writes to a key with no other stored limits', async () => {
    const { old, fresh } = setup();
    const raise = () => fresh.setLimits('k', { burst: { ...burst, limit: 50 } }, { merge: true, ttl: '7d' });
    await raise();
    expect([(await old.peek('k')).limit, (await fresh.tryConsume('k')).limit]).toEqual([5, 50]);
    expect(await old.tryConsume('k')).toMatchObject({ limit: 5, remaining: 3 });
    // The lean path and then the general one.
    expect(await fresh.tryConsume('k')).toMatchObject({ limit: 5, remaining: 2 });
    expect(await fresh.inspect('k')).toMatchObject({ storedLimits: undefined, limits: [{ limit: 5, used: 3 }] });
    await raise();
    expect(await fresh.tryConsume('k')).toMatchObject({ limit: 50, remaining: 46 });
  });

  it('leaves merges in force on a key that has other stored limits', async () => {
    const { old, fresh } = setup();
    await fresh.setLimits('k', { burst: { ...burst, limit: 7 } });
    await fresh.setLimits('k', { burst: { ...burst, limit: 50 } }, { merge: true });
    expect(await old.tryConsume('k')).toMatchObject({ limit: 7, remaining: 6 });
    expect(await fresh.tryConsume('k')).toMatchObject({ limit: 50, remaining: 48 });
  });

  it('obeys a block that has grown, and forgets the strikes when it next writes', async () => {
    const { old, fresh, clock } = setup({ blockFor: ['1m', '10m', '1h'] });
    const offend = async () => (await atOnce(6, () => fresh.tryConsume('k'))).find(({ allowed }) => !allowed);
    await offend();
    clock.advance('1m');
    await offend();
    expect(await old.tryConsume('k')).toMatchObject({ reason: 'blocked', retryAfterMs: 600_000 });
    expect((await fresh.inspect('k')).strikes).toBe(2);
    clock.advance('10m');
    expect((await old.tryConsume('k')).allowed).toBe(true);
    expect((await offend()).retryAfterMs).toBe(60_000);
    expect((await fresh.inspect('k')).strikes).toBe(1);
  });

  it('fails no call and loses no calendar usage, whatever each build does', { timeout: runs(120_000) }, () =>
    forEachRun(runs(40), async (random, where) => {
      const limits = { burst, month: quota(1e6), extra: '20/hour' };
      const { old, fresh, clock } = setup({ limits, blockFor: ['1s', '1m', '5m'], forgetAfter: '1h' });
      const ttl = () => random.pick(['1s', '10m', Infinity]);
      const extras = ['unlimited', '9/min', quota(9, 'day'), current.slidingLog({ limit: 9, per: '1m' })];
      let used = 0;
      const onEither = [
        async (limiter) => {
          const decisions = await atOnce(random.int(1, 7), () => limiter.tryConsume('k'));
          if (limiter === fresh) used += countAllowed(decisions);
        },
        async (limiter) => (await limiter.tryAcquire('k')).refund(),
        (limiter) => Promise.all([limiter.peek('k'), limiter.getLimits('k')]),
        (limiter) => limiter.block('k', '2s'),
        (limiter) => limiter.unblock('k'),
        (limiter) => limiter.clearLimits('k'),
      ];
      const onFresh = [
        () => fresh.setLimits('k', { ...limits, extra: random.pick(extras) }, { ttl: ttl() }),
        () => fresh.setLimits('k', { extra: random.pick(extras) }, { merge: true, ttl: ttl() }),
        () => fresh.setLimits('k', { month: quota(2e6) }, { merge: true, ttl: ttl() }),
      ];
      for (let step = 0; step < 80; step++) {
        clock.advance(random.pick([0, 0, 1500, 61_000, 1_000_000]));
        const action = random.chance(0.25) ? random.pick(onFresh) : random.pick([onEither[0], random.pick(onEither)]);
        await action(random.pick([old, fresh]));
        const month = (await fresh.inspect('k')).limits.find(({ name }) => name === 'month');
        expect(month, `${where}, step ${step}`).toMatchObject({ used, periodEnd: PERIOD_END });
      }
    }),
  );
});
