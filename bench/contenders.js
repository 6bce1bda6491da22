// Each library, set up to count calls on a key and refuse none. A contender has:
//   call(key), isRight(result), and for checking a round's counts, reset(key) and used(key).
import { MemoryStore } from 'express-rate-limit';
import { createLimiter, fixedWindow, gcra, memoryStore, slidingLog, slidingWindow, tokenBucket } from 'headgate';
import { redisStore } from 'headgate/redis';
import { RedisStore } from 'rate-limit-redis';
import { RateLimiterMemory, RateLimiterRedis } from 'rate-limiter-flexible';

const PLENTY = 1e9;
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

function ours(limits, client, { clock, isSync, name = 'b' } = {}) {
  const store = client ? redisStore({ client, clock, timeout: '5s' }) : memoryStore({ clock });
  const limiter = createLimiter({ name, limits, store });
  return {
    call: isSync ? (key) => limiter.tryConsumeSync(key) : (key) => limiter.tryConsume(key),
    isSync,
    isRight: (decision) => decision.allowed && !decision.degraded,
    reset: (key) => limiter.reset(key),
    used: async (key) => (await limiter.peek(key)).limits[0].used,
  };
}

/** Every call adds an entry and drops one, on keys that each hold `entries`: the clock moves a step with each pass. */
function steady(limit, entries, client, keyCount, name) {
  const stepMs = limit.per / entries;
  let calls = 0;
  const clock = { now: () => 1.8e12 + Math.floor((calls - 1) / keyCount) * stepMs };
  const contender = ours(limit, client, { clock, name });
  return {
    ...contender,
    call(key) {
      calls++;
      return contender.call(key);
    },
    warmUpCalls: (entries + 1) * keyCount,
    reset: () => {},
    expectedUsed: entries,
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
  headgate({ client, variant, keyCount }) {
    if (variant === 'sync') return ours(LIMITS.fixedWindow, client, { isSync: true });
    if (variant === 'fullest') return steady(LIMITS.slidingWindow, 60, client, keyCount, variant);
    if (typeof variant === 'number') {
      return steady(slidingLog({ limit: PLENTY, per: variant * 10 }), variant, client, keyCount, `log${variant}`);
    }
    return ours(LIMITS[variant], client, { name: variant });
  },

  'rate-limit-redis': async ({ client, variant }) =>
    variant === 'three'
      ? together(await Promise.all(THREE_PERIODS_MS.map((periodMs) => rateLimitRedis(client, periodMs))))
      : rateLimitRedis(client, HOUR_MS),

  'rate-limiter-flexible': ({ client, variant }) =>
    variant === 'three'
      ? together(THREE_PERIODS_MS.map((periodMs) => flexible(client, periodMs)))
      : flexible(client, HOUR_MS),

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

export const keysOf = (count) => Array.from({ length: count }, (_, index) => `user${index}`);
