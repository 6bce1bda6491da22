// Calendar windows on Redis's own clock. Lua has no time zones, so callers send it the periods.
import { calendarWindow, createLimiter, tryAcquireAll, tryConsumeAll } from 'headgate';
import { redisStore } from 'headgate/redis';
import { afterAll, afterEach, beforeAll, describe, expect, it, vi } from 'vitest';
import { clientNamed } from '../support/clients.js';
import { startCluster, startRedis } from '../support/redis-server.js';
import { names as clusterClients } from './cluster-harness.js';
import { freshPrefix, PATIENT, scriptCalls, times, watch } from './harness.js';

// What a process has learnt of stored calendars is in its modules, so a second copy of them is another process.
vi.resetModules();
const other = { ...(await import('headgate')), ...(await import('headgate/redis')) };

const { DateTimeFormat } = Intl;
const DAY = 86_400_000;
const FIRST_START = Date.now() - DAY;
let calendarCount = 0;

/** A quota with a calendar of its own, whose period began a day ago. */
const newQuota = (limit = 5, timeZone = 'Asia/Kolkata') =>
  calendarWindow({ limit, per: 'week', timeZone, anchor: FIRST_START + calendarCount++ });
const periodOf = ({ anchor }) => ({ periodStart: anchor, periodEnd: anchor + 7 * DAY });

async function listed(limiter, options) {
  const inspections = [];
  for await (const inspection of limiter.list(options)) inspections.push(inspection);
  return inspections;
}

afterEach(() => vi.restoreAllMocks());

describe.each([
  ['one Redis', startRedis, 'ioredis 6'],
  ['Cluster', startCluster, clusterClients[0]],
])('on %s', (topology, start, clientName) => {
  let server;
  let connection;
  beforeAll(async () => {
    server = await start();
    connection = await clientNamed(clientName).connect(server);
  });
  afterAll(async () => {
    await connection?.close();
    await server?.stop();
  });

  const scriptsSoFar = async () =>
    (await Promise.all((server.nodes ?? [server]).map(scriptCalls))).reduce((sum, count) => sum + count);

  /** How many round trips `work` takes, and its result. */
  async function counted(work) {
    const before = await scriptsSoFar();
    const result = await work();
    return { trips: (await scriptsSoFar()) - before, result };
  }

  /** A limiter here and one `elsewhere`. With one shard, a batch is one script on Cluster too. */
  async function setup(options, storeOptions) {
    const shared = { client: connection.client, prefix: freshPrefix(), shards: 1, ...PATIENT, ...storeOptions };
    const settings = { name: 'api', limits: { burst: '100/min', quota: '1/min' }, onStoreError: 'throw', ...options };
    const limiter = createLimiter({ ...settings, store: redisStore(shared) });
    const elsewhere = other.createLimiter({ ...settings, store: other.redisStore(shared) });
    await limiter.peek('greeting');
    return { limiter, elsewhere };
  }

  const WAYS = {
    tryConsume: (limiter, options) => limiter.tryConsume('k', options),
    'a refusal': (limiter, options) => limiter.tryConsume('k', { cost: 50, ...options }),
    peek: (limiter, options) => limiter.peek('k', options),
    inspect: (limiter, options) => limiter.inspect('k', options),
    acquire: (limiter, options) => limiter.acquire('k', options),
    'a joint decision': (limiter, options) => tryConsumeAll(['k', 'mate'].map((key) => ({ limiter, key, ...options }))),
  };
  const quotaIn = ({ limits }) => limits.find(({ name }) => name === 'quota');

  describe.each(Object.entries(WAYS))('%s', (_, call) => {
    it('is one round trip with a calendar that the call gives, or that this process stored', async () => {
      const { limiter } = await setup();
      const [given, stored] = [newQuota(), newQuota()];
      const first = await counted(() => call(limiter, { limits: { quota: given } }));
      await Promise.all([limiter.reset('k'), limiter.setLimits('k', { quota: stored })]);
      const second = await counted(() => call(limiter));
      expect([first.trips, second.trips]).toEqual([1, 1]);
      expect([first, second].map(({ result }) => quotaIn(result))).toMatchObject([given, stored].map(periodOf));
    });

    it.each([
      ['stored', false],
      ['merged', true],
    ])('takes one more trip at first sight of a calendar %s elsewhere, and never again', async (_, merge) => {
      const { limiter, elsewhere } = await setup();
      const quota = newQuota();
      await elsewhere.setLimits('k', { quota }, { merge });
      const trips = [];
      for (let round = 0; round < 3; round++) {
        const each = await counted(() => call(limiter));
        expect(quotaIn(each.result)).toMatchObject({ limit: 5, ...periodOf(quota) });
        trips.push(each.trips);
        // With usage in the period, the script would not need to be told it.
        await elsewhere.reset('k');
      }
      expect(trips).toEqual([2, 1, 1]);
    });
  });

  it('takes no more trips for a key that has usage in its period, and settles in one', async () => {
    const { limiter, elsewhere } = await setup();
    const quota = newQuota();
    await elsewhere.setLimits('k', { quota });
    await elsewhere.tryConsume('k');
    const taken = await counted(() => limiter.tryAcquire('k'));
    // Settling now starts the period's usage anew.
    await elsewhere.reset('k');
    const settled = await counted(() => taken.result.settle(4));
    expect([taken.trips, settled.trips]).toEqual([1, 1]);
    expect((await elsewhere.peek('k')).limits).toMatchObject([{ used: 3, ...periodOf(quota) }]);
  });

  it("learns all of a key's calendars at once", async () => {
    const { limiter, elsewhere } = await setup({ limits: 'unlimited' });
    const quotas = Array.from({ length: 5 }, () => newQuota());
    await elsewhere.setLimits('k', { a: quotas[0], b: quotas[1] });
    await elsewhere.setLimits('k', { c: quotas[2], d: quotas[3], e: quotas[4] }, { merge: true });
    const { trips, result } = await counted(() => limiter.tryConsume('k'));
    expect(trips).toBe(2);
    expect(result.limits).toMatchObject(quotas.map((quota) => ({ used: 1, ...periodOf(quota) })));
  });

  it("learns those of all a joint decision's keys at once, and charges each once", async () => {
    const { limiter, elsewhere } = await setup();
    const quotas = Array.from({ length: 10 }, () => newQuota());
    await times(10, (key) => elsewhere.setLimits(key, { quota: quotas[key] }));
    const { trips, result } = await counted(() => tryAcquireAll(quotas.map((_, key) => ({ limiter, key }))));
    expect(trips).toBe(2);
    expect(result.limits).toMatchObject(quotas.map((quota) => ({ used: 1, ...periodOf(quota) })));
  });

  it.each(['tryConsume', 'peek', 'acquire'])('learns those of a full batch of %s at once', async (method) => {
    const { limiter, elsewhere } = await setup();
    // Enough that starting the batch again for each question would use up the script's steps.
    const others = Object.fromEntries([...'abcdefghi'].map((name) => [name, '9/hour']));
    const limitsOf = (key) => ({ quota: key % 2 ? newQuota() : '5/hour', ...others });
    await times(64, (key) => elsewhere.setLimits(key, limitsOf(key)));
    const { trips, result } = await counted(() => times(64, (key) => limiter[method](key)));
    expect(trips).toBe(2);
    expect(result.map((decision) => quotaIn(decision).used)).toEqual(Array(64).fill(method === 'peek' ? 0 : 1));
  });

  it('keeps the order of calls on each key across the extra trip', async () => {
    const { limiter, elsewhere } = await setup();
    await elsewhere.setLimits('k', { quota: newQuota() });
    const [, joint, , after, mate] = await Promise.all([
      limiter.unblock('k'),
      tryConsumeAll(['mate', 'k'].map((key) => ({ limiter, key }))),
      limiter.block('k', '1h'),
      limiter.tryConsume('k'),
      limiter.tryConsume('mate'),
    ]);
    expect([joint.reason, after.reason, mate.reason]).toEqual([undefined, 'blocked', 'limited']);
    expect(quotaIn(after).used).toBe(1);
  });

  it('lists keys that each have their own stored calendar, with one more trip the first time', async () => {
    const { limiter, elsewhere } = await setup();
    const quotas = Array.from({ length: 40 }, () => newQuota());
    await times(40, (key) => elsewhere.setLimits(`k${key}`, { quota: quotas[key] }, { merge: key % 2 === 0 }));
    const first = await counted(() => listed(limiter));
    const second = await counted(() => listed(limiter));
    expect(Object.fromEntries(first.result.map((each) => [each.key, quotaIn(each)]))).toMatchObject(
      Object.fromEntries(quotas.map((quota, key) => [`k${key}`, periodOf(quota)])),
    );
    // Earlier tests' keys spread these over some pages, each of which is a batch.
    expect(first.trips).toBeGreaterThan(second.trips);
    expect(first.trips).toBeLessThan(2 * second.trips);
    expect((await counted(() => listed(limiter))).trips).toBe(second.trips);
  });

  it('decides jointly across shards, with calendars that it has not seen', async () => {
    const { limiter, elsewhere } = await setup({}, { shards: 16 });
    await times(12, (key) => elsewhere.setLimits(key, { quota: newQuota(key === 11 ? 1 : 5) }));
    const decide = () => tryConsumeAll(Array.from({ length: 12 }, (_, key) => ({ limiter, key })));
    expect([(await decide()).allowed, (await decide()).allowed]).toEqual([true, false]);
    expect(await times(12, async (key) => quotaIn(await elsewhere.peek(key)).used)).toEqual(Array(12).fill(1));
  });

  it.each([-100, 100])("gives Redis's period to a caller whose clock is off by %i days", async (days) => {
    const [given, stored] = [newQuota(), newQuota()];
    const realNow = Date.now;
    vi.spyOn(Date, 'now').mockImplementation(() => realNow() + days * DAY);
    const shared = { client: connection.client, prefix: freshPrefix(), ...PATIENT };
    const settings = { name: 'api', limits: { quota: given }, onStoreError: 'throw' };
    await other.createLimiter({ ...settings, store: other.redisStore(shared) }).setLimits('own', { quota: stored });
    for (const [key, quota] of Object.entries({ plain: given, own: stored })) {
      // Each store's very first call is made before it has heard Redis's time.
      const limiter = createLimiter({ ...settings, store: redisStore(shared) });
      for (const used of [1, 2]) {
        const [status] = (await limiter.tryConsume(key)).limits;
        expect(status).toMatchObject({ used, ...periodOf(quota) });
        expect(Math.round(status.resetAfterMs / DAY)).toBe(6);
      }
      expect((await limiter.peek('unused')).limits).toMatchObject([periodOf(given)]);
    }
  });

  it('wakes a waiter in the next period of a calendar that it has not seen', async () => {
    const { limiter, elsewhere } = await setup();
    let endMs;
    // Again with more time, if a stall let the period end before its quota was spent.
    for (let leadMs = 200, spent; spent === undefined || spent.periodEnd !== endMs; leadMs *= 2) {
      endMs = Date.now() + leadMs;
      await elsewhere.reset('k');
      await elsewhere.setLimits('k', calendarWindow({ limit: 1, per: 'day', anchor: endMs }));
      [spent] = (await elsewhere.tryConsume('k')).limits;
    }
    const permit = await limiter.acquire('k', { maxWait: '2d' });
    expect(permit.limits).toMatchObject([{ used: 1, periodStart: endMs }]);
  });

  describe('a stored zone that this runtime lacks', () => {
    const zones = topology === 'Cluster' ? ['Asia/Dili', 'Asia/Baku'] : ['Asia/Aden', 'Asia/Omsk'];

    /** Once the other process has its formatter for the zone, no more can be made. */
    async function withUnknownZone(timeZone, options) {
      const kit = await setup(options);
      const quota = other.calendarWindow({ limit: 5, per: 'week', timeZone, anchor: FIRST_START });
      await kit.elsewhere.setLimits('k', { quota });
      vi.spyOn(Intl, 'DateTimeFormat').mockImplementation(
        class {
          constructor(locale, settings) {
            this.format = new DateTimeFormat(
              locale,
              settings.timeZone === timeZone ? { timeZone: 'Un/Known' } : settings,
            ).format;
          }
        },
      );
      return kit;
    }

    it('fails that key alone, and is no outage', async () => {
      const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
      const { limiter, elsewhere } = await withUnknownZone(zones[0], { onStoreError: 'deny' });
      const seen = watch(limiter);
      await elsewhere.setLimits('mate', { quota: newQuota() });
      const joint = tryConsumeAll(['k', 'mate'].map((key) => ({ limiter, key })));
      expect(await Promise.all([joint, ...['k', 'mate', 'plain'].map((key) => limiter.tryConsume(key))])).toMatchObject(
        [
          { reason: 'unavailable' },
          { reason: 'unavailable' },
          { degraded: false, remaining: 4 },
          { degraded: false, remaining: 0 },
        ],
      );
      expect(warn.mock.calls).toEqual([[expect.stringContaining(`'${zones[0]}', which this runtime does not know`)]]);
      expect(seen.events).toEqual([]);
      await expect(limiter.inspect('k')).rejects.toMatchObject({ code: 'STORE_ERROR' });
      expect((await listed(limiter)).map(({ key }) => key).sort()).toEqual(['mate', 'plain']);
      expect((await limiter.getLimits('k')).quota.timeZone).toBe(zones[0]);
      await limiter.clearLimits('k');
      expect(await limiter.tryConsume('k')).toMatchObject({ allowed: true, degraded: false });
    });

    it('is no hindrance within a period that another process began, even in debt', async () => {
      const { limiter, elsewhere } = await withUnknownZone(zones[1]);
      await elsewhere.tryConsume('k');
      await (await limiter.tryAcquire('k')).settle(50);
      const [here, there] = await Promise.all([limiter.peek('k'), elsewhere.peek('k')]);
      expect(here).toMatchObject({ reason: 'limited', degraded: false, limits: [{ used: 51 }] });
      // It cannot tell how long the next period is, and errs by a day on the long side.
      expect([here, there].map(({ retryAfterMs }) => Math.round(retryAfterMs / DAY))).toEqual([14, 13]);
    });
  });
});
