// Each library as one web server would use it, with tiers, costs and a Prometheus counter. A contender has:
//   decide(call), which gives whether it was allowed, unitsOf(call), reset(call) and used(call).
import { createLimiter, fixedWindow, slidingWindow } from 'headgate';
import { instrument } from 'headgate/prometheus';
import { redisStore } from 'headgate/redis';
import { Counter, Registry } from 'prom-client';
import { RedisStore } from 'rate-limit-redis';
import { RateLimiterRedis, RateLimiterRes } from 'rate-limiter-flexible';
import { TIERS } from './traffic-calls.js';

const MINUTE_MS = 60_000;
const LIMITS = {
  slidingWindow: (limit) => slidingWindow({ limit, per: MINUTE_MS }),
  // As the peers' windows do.
  fixedWindow: (limit) => fixedWindow({ limit, per: MINUTE_MS, align: 'first-call' }),
};

const byTier = (make) => Object.fromEntries(Object.entries(TIERS).map(([tier, limit]) => [tier, make(limit)]));
const costOf = ({ cost }) => cost;

/** The peers have no metrics, so they get the counter that `instrument` keeps. */
function decisionCounter() {
  const labelNames = ['limiter', 'tier', 'outcome'];
  const counter = new Counter({ name: 'decisions_total', help: 'Decisions.', labelNames, registers: [new Registry()] });
  return (tier, isAllowed) => {
    counter.inc({ limiter: 'api', tier, outcome: isAllowed ? 'allowed' : 'limited' });
    return isAllowed;
  };
}

export const TRAFFIC_CONTENDERS = {
  headgate({ client, variant, prefix, clock }) {
    const store = redisStore({ client, prefix, clock, timeout: '5s' });
    const limiter = createLimiter({ name: variant, tiers: byTier(LIMITS[variant]), store, onStoreError: 'throw' });
    instrument(limiter, new Registry());
    return {
      decide: async ({ key, tier, cost }) => (await limiter.tryAcquire(key, { tier, cost })).allowed,
      unitsOf: costOf,
      reset: ({ key }) => limiter.reset(key),
      used: async ({ key, tier }) => (await limiter.peek(key, { tier })).limits[0].used,
    };
  },

  /** It knows no costs, so each call counts as 1. Its middleware compares the count with the limit, as here. */
  async 'rate-limit-redis'({ client }) {
    const store = new RedisStore({ sendCommand: (...words) => client.sendCommand(words) });
    await store.init({ windowMs: MINUTE_MS });
    const counted = decisionCounter();
    return {
      decide: async ({ key, tier }) => counted(tier, (await store.increment(key)).totalHits <= TIERS[tier]),
      unitsOf: () => 1,
      reset: ({ key }) => store.resetKey(key),
      used: async ({ key }) => (await store.get(key)).totalHits,
    };
  },

  'rate-limiter-flexible'({ client }) {
    const options = { storeClient: client, useRedisPackage: true, duration: MINUTE_MS / 1000 };
    const limiters = byTier((points) => new RateLimiterRedis({ ...options, points }));
    const counted = decisionCounter();
    return {
      async decide({ key, tier, cost }) {
        try {
          await limiters[tier].consume(key, cost);
          return counted(tier, true);
        } catch (refusal) {
          if (refusal instanceof RateLimiterRes) return counted(tier, false);
          throw refusal;
        }
      },
      unitsOf: costOf,
      reset: ({ key, tier }) => limiters[tier].delete(key),
      used: async ({ key, tier }) => (await limiters[tier].get(key)).consumedPoints,
    };
  },
};
