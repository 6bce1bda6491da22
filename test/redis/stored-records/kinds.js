// Every kind of stored record: how it is written at START, and what must be read from it 20 s later.
// If a kind has `use`, that goes on to change the record, and must give `used`.
import {
  addressKey,
  calendarWindow,
  concurrency,
  createLimiter,
  fixedWindow,
  gcra,
  manualClock,
  slidingLog,
  slidingWindow,
  tokenBucket,
} from 'headgate';
import { redisStore } from 'headgate/redis';

export const START = 1_799_020_800_000;

const per = '1m';
const usage = (used, resetAfterMs) => ({ used, resetAfterMs });

/** Charges 3 at 5 s and 4 at 10 s. */
async function chargeTwice(limiter, key, clock) {
  clock.advance('5s');
  await limiter.tryConsume(key, { cost: 3, label: 'first é' });
  clock.advance('5s');
  await limiter.tryConsume(key, { cost: 4 });
}

const usedOf = async (limiter, key) => (await limiter.peek(key)).limits[0].used;
const times = (count, call) => Promise.all(Array.from({ length: count }, call));

/** Takes 70 places by 1 s, and 70 more by 10 s. Each has a time of its own, or random ids would shape the tree. */
async function takePlaces(limiter, key, clock) {
  for (const endMs of [1000, 10_000]) {
    await times(70, (_, index) => {
      clock.set(START + endMs - 69 + index);
      return limiter.tryAcquire(key);
    });
  }
}

const manyPlaces = {
  limits: concurrency({ limit: 141, lease: per }),
  write: takePlaces,
  peek: { limits: [usage(140, 50_000)] },
  async use(limiter, key, clock) {
    const permits = await times(2, () => limiter.tryAcquire(key));
    await permits[0].release();
    clock.set(START + 61_000);
    return [permits.map(({ allowed }) => allowed), await usedOf(limiter, key)];
  },
  used: [[true, false], 70],
};

/** Charges 3 at 5 s; then 600 permits, all refunded once 4 more have been charged at 10 s. */
async function refundBetween(limiter, key, clock) {
  clock.advance('5s');
  await limiter.tryConsume(key, { cost: 3 });
  const permits = await times(600, () => {
    clock.advance(1);
    return limiter.tryAcquire(key);
  });
  clock.set(START + 10_000);
  await limiter.tryConsume(key, { cost: 4 });
  await Promise.all(permits.map((permit) => permit.refund()));
}

const withHoles = {
  write: refundBetween,
  peek: { limits: [usage(7, 50_000)] },
  async use(limiter, key, clock) {
    const { retryAfterMs } = await limiter.peek(key, { cost: 997 });
    clock.set(START + 65_000);
    return [retryAfterMs, (await limiter.tryConsume(key)).remaining];
  },
  used: [50_000, 995],
};

const window = fixedWindow({ limit: 10, per });
const quota = calendarWindow({ limit: 10, per: 'month', timeZone: 'Europe/Berlin', anchor: '2026-01-31' });
const [periodStart, periodEnd] = ['2026-12-31T00:00+01:00', '2027-01-31T00:00+01:00'].map(Date.parse);
const inPeriod = { ...usage(7, periodEnd - START - 20_000), periodStart, periodEnd };
const plainly = { limits: window, peek: { limits: [usage(7, 40_000)] } };

export const KINDS = {
  'fixed window': plainly,
  'first-call window': {
    limits: fixedWindow({ limit: 10, per, align: 'first-call' }),
    peek: { limits: [usage(7, 45_000)] },
  },
  'sliding window': { limits: slidingWindow({ limit: 10, per }), peek: { limits: [usage(7, 50_000)] } },
  'fine sliding window': {
    limits: slidingWindow({ limit: 100_000, per, precision: 1 }),
    // Enough slices to move some out of the head.
    async write(limiter, key, clock) {
      for (let slice = 0; slice < 70; slice++) {
        clock.advance(100);
        await limiter.tryConsume(key);
      }
    },
    peek: { limits: [usage(70, 47_000)] },
  },
  'sliding log': {
    limits: slidingLog({ limit: 10, per }),
    peek: { limits: [usage(7, 50_000)] },
    history: [
      { at: START + 10_000, cost: 4 },
      { at: START + 5000, cost: 3, label: 'first é' },
    ],
  },
  'token bucket': { limits: tokenBucket({ capacity: 10, refill: 4, per }), peek: { limits: [usage(6, 90_000)] } },
  'stepped bucket': {
    limits: tokenBucket({ capacity: 10, refill: 4, per, stepped: true }),
    peek: { limits: [usage(7, 100_000)] },
  },
  gcra: { limits: gcra({ limit: 8, per }), peek: { limits: [usage(5, 37_500)] } },
  concurrency: {
    limits: concurrency({ limit: 3, lease: '1h' }),
    write: (limiter, key) => limiter.tryAcquire(key),
    peek: { limits: [usage(1, 3_580_000)] },
  },
  'places in a tree': manyPlaces,
  'places of the first release': { ...manyPlaces, isOfFirstRelease: true },
  'log with holes': {
    ...withHoles,
    limits: slidingLog({ limit: 1000, per }),
    history: [
      { at: START + 10_000, cost: 4 },
      { at: START + 5000, cost: 3 },
    ],
  },
  'window with holes': { ...withHoles, limits: slidingWindow({ limit: 1000, per, precision: 1 }) },
  'log with a cap': {
    limits: slidingLog({ limit: 2000, per }),
    // The clock jumps back past more entry numbers than one script rewrites.
    async write(limiter, key, clock) {
      clock.advance('1h');
      const permits = await times(1280, () => limiter.tryAcquire(key));
      await Promise.all(permits.slice(1, -1).map((permit) => permit.refund()));
      clock.set(START + 10_000);
      await limiter.tryConsume(key);
    },
    peek: { limits: [usage(3, 50_000)] },
    history: Array(3).fill({ at: START + 10_000, cost: 1 }),
  },
  'late refund': {
    limits: tokenBucket({ capacity: 10, refill: 6, per }),
    async write(limiter, key, clock) {
      const permit = await limiter.tryAcquire(key, { cost: 10 });
      clock.advance('10s');
      await permit.settle(6);
    },
    peek: { limits: [usage(4, 40_000)] },
  },
  'several limits': {
    limits: { window, sliding: '20/hour', log: slidingLog({ limit: 10, per: '12s' }) },
    peek: { limits: [usage(7, 40_000), usage(7, 3_590_000), usage(4, 2000)] },
  },
  debt: {
    limits: window,
    write: async (limiter, key) => (await limiter.tryAcquire(key)).settle(25),
    peek: { reason: 'limited', retryAfterMs: 100_000 },
  },
  block: {
    limits: window,
    write: (limiter, key) => limiter.block(key, '1m'),
    peek: { reason: 'blocked', retryAfterMs: 40_000 },
  },
  'endless block': {
    limits: window,
    write: (limiter, key) => limiter.block(key, Number.POSITIVE_INFINITY),
    peek: { reason: 'blocked', retryAfterMs: Number.POSITIVE_INFINITY },
  },
  blockFor: {
    limits: fixedWindow({ limit: 5, per }),
    blockFor: '5m',
    peek: { reason: 'blocked', retryAfterMs: 290_000 },
  },
  'stored limits': {
    limits: '1/s',
    async write(limiter, key, clock) {
      await limiter.setLimits(key, { own: window }, { ttl: '1h' });
      await chargeTwice(limiter, key, clock);
    },
    peek: { limit: 10, limits: [{ name: 'own', ...usage(7, 40_000) }] },
    storedLimits: { own: { algorithm: 'fixedWindow', limit: 10, per: 60_000 } },
  },
  'calendar window': { limits: quota, peek: { limits: [inPeriod] } },
  'calendar debt': {
    limits: quota,
    write: async (limiter, key) => (await limiter.tryAcquire(key)).settle(25),
    peek: { reason: 'limited', retryAfterMs: Date.parse('2027-02-28T00:00+01:00') - START - 20_000 },
  },
  'stored calendar limit': {
    limits: '1/s',
    async write(limiter, key, clock) {
      await limiter.setLimits(key, { quota, window });
      await chargeTwice(limiter, key, clock);
    },
    peek: { limits: [inPeriod, usage(7, 40_000)] },
    storedLimits: { quota, window },
  },
  merges: {
    limits: { window, quota: '1/s', lifted: '1/s', 'ended é': '50/min' },
    async write(limiter, key, clock) {
      await limiter.setLimits(key, { quota, lifted: 'unlimited' }, { merge: true, ttl: '1h' });
      await limiter.setLimits(key, { 'ended é': '20/min' }, { merge: true, ttl: '15s' });
      await chargeTwice(limiter, key, clock);
    },
    peek: { limits: [usage(7, 40_000), inPeriod, { limit: 50, used: 7 }] },
    storedLimits: { quota, lifted: 'unlimited' },
  },
  strikes: {
    limits: fixedWindow({ limit: 1, per: '5s' }),
    blockFor: ['1s', '5m', '1h'],
    async write(limiter, key, clock) {
      for (let offence = 0; offence < 2; offence++) {
        clock.advance('5s');
        await Promise.all([limiter.tryConsume(key), limiter.tryConsume(key)]);
      }
    },
    peek: { reason: 'blocked', retryAfterMs: 290_000 },
    strikes: 2,
  },
  'odd key': { ...plainly, key: 'a:{b}%é\ud800' },
  'long key': { ...plainly, key: 'k'.repeat(1000) },
  'compound key': { ...plainly, key: ['a@example.com', 42, addressKey('2001:db8::1')] },
  'secret key': { ...plainly, keySecret: 'the secret of the fixture' },
};

/** The limiter and key of a kind, on a clock that stands at START. */
export function setUpKind(client, name, storeOptions, build = { createLimiter, redisStore }) {
  const { limits, blockFor, keySecret, key = 'user', write = chargeTwice } = KINDS[name];
  const clock = manualClock(START);
  // Without the clock's timers, no lease is renewed.
  const store = build.redisStore({
    client,
    clock: { now: () => clock.now() },
    keySecret,
    timeout: '30s',
    ...storeOptions,
  });
  const limiter = build.createLimiter({ name, limits, blockFor, store, onStoreError: 'throw' });
  return { limiter, key, clock, write: () => write(limiter, key, clock) };
}
