// Each library, set up to count calls on a key. A contender has:
//   call(key), isRight(result), and for checking a round's counts, reset(key) and used(key).
import { MemoryStore } from 'express-rate-limit';
import { createLimiter, fixedWindow, gcra, memoryStore, slidingLog, slidingWindow, tokenBucket } from 'headgate';
import { instrument } from 'headgate/prometheus';
import { redisStore } from 'headgate/redis';
import { Registry } from 'prom-client';
import { RedisStore } from 'rate-limit-redis';
import { RateLimiterMemory, RateLimiterRedis } from 'rate-limiter-flexible';
import { connect } from './clients.js';
import { QUOTAS } from './customers.js';

const PLENTY = 1e9;
const MINUTE_MS = 60_000;
const HOUR_MS = 3_600_000;
const THREE_PERIODS_MS = [HOUR_MS, 2 * HOUR_MS, 24 * HOUR_MS];

const LIMITS = {
  fixedWindow: fixedWindow({ limit: PLENTY, per: HOUR_MS }),
  slidingWindow: slidingWindow({ limit: PLENTY, per: '1m' }),
  slidingLog: slidingLog({ limit: PLENTY, per: '1m' }),
  // These two refill slowly enough for a round's count to be checked.
  tokenBucket: tokenBucket({ capacity: 1e6, refill: 20, per: HOUR_MS }),
  gcra: gcra({ limit: 20, per: HOUR_MS, burst: 1e6 }),
  three: THREE_PERIODS_MS.map((per) => fixedWindow({ limit: PLENTY, per })),
};

/** Limiters and calls as a web server has them. Their counts suffice for a call a second on each key. */
const WEB = {
  rate: { limits: '100/min' },
  twoRates: { limits: ['100/min', '5000/hour'] },
  namedCost: { limits: { tokens: '500/min' }, callOptions: { cost: { tokens: 5 } }, cost: 5 },
  tiered: { tiers: { pro: '500/min' }, callOptions: { tier: 'pro', cost: 5 }, cost: 5, hasMetrics: true },
};

function callerOf(limiter, { isSync, isPermit, callOptions }) {
  if (isSync) return (key) => limiter.tryConsumeSync(key);
  return isPermit ? (key) => limiter.tryAcquire(key, callOptions) : (key) => limiter.tryConsume(key);
}

function storeOf({ sql, client, clock, prefix, timeout = '5s' }) {
  if (sql) return sql.makeStore({ clock, timeout });
  return client ? redisStore({ client, clock, prefix, timeout }) : memoryStore({ clock });
}

function ours(settings) {
  const { name, limits, tiers, isSync, callOptions, cost } = settings;
  const limiter = createLimiter({ name, limits, tiers, store: storeOf(settings) });
  if (settings.hasMetrics) instrument(limiter, new Registry());
  return {
    limiter,
    call: callerOf(limiter, settings),
    isSync,
    cost,
    isRight: (decision) => decision.allowed && !decision.degraded,
    reset: (key) => limiter.reset(key),
    used: async (key) => (await limiter.peek(key, callOptions)).limits[0].used,
  };
}

/** Each call brings options of its own, as a request would, and a listener adds up what was granted. */
function listened(settings) {
  const [tier, cost] = ['pro', 5];
  const tiers = { free: '100/min', [tier]: LIMITS.fixedWindow };
  const contender = ours({ ...settings, tiers, callOptions: { tier }, cost });
  const { limiter } = contender;
  const heard = { units: 0 };
  limiter.on('decision', (decision, call) => {
    if (decision.allowed) heard.units += call.cost;
  });
  return {
    ...contender,
    call: (key) => limiter.tryConsume(key, { tier, cost }),
    isRight: (decision) => contender.isRight(decision) && heard.units > 0,
  };
}

/** Every call is refused: each key spent its allowance in five slices, over the last five minutes. */
function exhausted(settings) {
  const refusing = { ...settings, limits: '100/hour' };
  return {
    ...ours(refusing),
    async prepare(keys) {
      for (let minutesAgo = 5; minutesAgo > 0; minutesAgo--) {
        const clock = { now: () => Date.now() - minutesAgo * MINUTE_MS };
        await Promise.all(keys.map(ours({ ...refusing, clock, callOptions: { cost: 20 } }).call));
      }
    },
    isRight: (decision) => decision.reason === 'limited' && !decision.degraded,
    reset: () => {},
    expectedUsed: 100,
  };
}

/** Each key has a `quota` of its own, which `isStored`, or else is given with every call. */
function customers({ quota, isStored, ...settings }) {
  const contender = ours({ ...settings, name: `${quota}${isStored}`, limits: '1/s' });
  const { limiter } = contender;
  const options = new Map(
    keysOf(settings.keyCount).map((key, index) => [key, { limits: { month: QUOTAS[quota](index) } }]),
  );
  if (isStored)
    return {
      ...contender,
      prepare: (keys) => Promise.all(keys.map((key) => limiter.setLimits(key, options.get(key).limits))),
    };
  return {
    ...contender,
    call: (key) => limiter.tryConsume(key, options.get(key)),
    used: async (key) => (await limiter.peek(key, options.get(key))).limits[0].used,
  };
}

/** Every call adds an entry and drops one, on keys that each hold `entries`: the clock moves a step with each pass. */
function steady(limit, entries, settings) {
  const { keyCount } = settings;
  const stepMs = limit.per / entries;
  let calls = 0;
  const clock = { now: () => 1.8e12 + Math.floor((calls - 1) / keyCount) * stepMs };
  const contender = ours({ ...settings, limits: limit, clock });
  function call(key) {
    calls++;
    return contender.call(key);
  }
  // Where each call rewrites the whole row, a long log would take minutes to fill one call at a time.
  const fillAtOnce = ([key]) => Promise.all(Array.from({ length: entries + 1 }, () => call(key)));
  return {
    ...contender,
    call,
    ...(settings.sql ? { prepare: fillAtOnce } : { warmUpCalls: (entries + 1) * keyCount }),
    reset: () => {},
    expectedUsed: entries,
    // The clock may have stepped since a key's last call.
    usedSlack: 1,
  };
}

async function rateLimitRedis(client, windowMs) {
  const store = new RedisStore({ sendCommand: (...words) => client.sendCommand(words), prefix: `rl${windowMs}:` });
  await store.init({ windowMs });
  return hitCounter(store);
}

function hitCounter(store) {
  return {
    call: (key) => store.increment(key),
    isRight: ({ totalHits }) => totalHits <= PLENTY,
    reset: (key) => store.resetKey(key),
    used: async (key) => (await store.get(key)).totalHits,
  };
}

function flexible(client, periodMs) {
  const options = { points: PLENTY, duration: periodMs / 1000, keyPrefix: `f${periodMs}` };
  const limiter = client
    ? new RateLimiterRedis({ ...options, storeClient: client, useRedisPackage: true })
    : new RateLimiterMemory(options);
  return flexibleCounter(limiter);
}

function flexibleCounter(limiter) {
  return {
    call: (key) => limiter.consume(key),
    isRight: ({ remainingPoints }) => remainingPoints > 0,
    reset: (key) => limiter.delete(key),
    used: async (key) => (await limiter.get(key)).consumedPoints,
  };
}

function together([a, b, c]) {
  return {
    ...a,
    call: (key) => Promise.all([a.call(key), b.call(key), c.call(key)]),
    isRight: (results) => results.every(a.isRight),
  };
}

/** By `library` and `variant`. `client` is missing for the memory stores. */
export const CONTENDERS = {
  headgate(row) {
    const { variant } = row;
    const settings = { ...row, name: row.isPermit ? `${variant}+` : variant };
    if (variant === 'sync') return ours({ ...settings, name: 'b', limits: LIMITS.fixedWindow, isSync: true });
    if (variant === 'fullest') return steady(LIMITS.slidingWindow, 60, settings);
    if (variant === 'customers') return customers(settings);
    if (variant === 'listened') return listened(settings);
    if (variant === 'exhausted') return exhausted(settings);
    if (typeof variant === 'number') {
      return steady(slidingLog({ limit: PLENTY, per: variant * 10 }), variant, { ...settings, name: `log${variant}` });
    }
    return ours({ ...settings, ...(WEB[variant] ?? { limits: LIMITS[variant] }) });
  },

  'rate-limit-redis': async ({ client, variant }) =>
    variant === 'three'
      ? together(await Promise.all(THREE_PERIODS_MS.map((periodMs) => rateLimitRedis(client, periodMs))))
      : rateLimitRedis(client, HOUR_MS),

  async 'rate-limiter-flexible'({ sql, client, variant }) {
    if (sql) return flexibleCounter(await sql.makeFlexible({ points: PLENTY, duration: HOUR_MS / 1000 }));
    return variant === 'three'
      ? together(THREE_PERIODS_MS.map((periodMs) => flexible(client, periodMs)))
      : flexible(client, HOUR_MS);
  },

  'express-rate-limit'() {
    const store = new MemoryStore();
    store.init({ windowMs: HOUR_MS });
    return hitCounter(store);
  },

  'bare INCR': ({ client }) => ({
    call: (key) => client.sendCommand(['INCR', key]),
    isRight: (count) => count > 0,
    reset: (key) => client.del(key),
    used: async (key) => Number(await client.get(key)),
  }),

  'await, Map and Date.now'() {
    const counts = new Map();
    return {
      async call(key) {
        counts.set(key, (counts.get(key) ?? 0) + 1);
        return Date.now();
      },
      isRight: (nowMs) => nowMs > 0,
      reset: (key) => counts.delete(key),
      used: (key) => counts.get(key),
    };
  },
};

/** A row's contender once for each of its `connections`, each on a client of its own as a server would be. */
export function connectFleet({ library, urls, connections = 1, ...row }) {
  // Loaded only if wanted, since a baseline may lack the store.
  const connectSql = async () => (await import(row.sql.module)).connect(row.sql);
  const connectOne = async () =>
    CONTENDERS[library]({ ...row, client: urls && (await connect(urls)), sql: row.sql && (await connectSql()) });
  return Promise.all(Array.from({ length: connections }, connectOne));
}

export const keysOf = (count) => Array.from({ length: count }, (_, index) => `user${index}`);
