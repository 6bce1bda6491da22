import { createLimiter, type Decision, tokenBucket } from 'headgate';
import { throttledFetch } from 'headgate/outbound';
import { redisStore } from 'headgate/redis';
import { withRateLimit } from 'headgate/web';
import { Redis } from 'ioredis';

export const limiter = createLimiter({
  name: 'api',
  tiers: { free: { tokens: tokenBucket({ capacity: 10, refill: 1, per: '1s' }) } },
  store: redisStore({ client: new Redis() }),
});

export const decision: Promise<Decision> = limiter.tryConsume('key', { tier: 'free', cost: { tokens: 2 } });
// @ts-expect-error A misspelt tier.
limiter.tryConsume('key', { tier: 'fre' });
// @ts-expect-error A misspelt limit name.
limiter.tryConsume('key', { tier: 'free', cost: { token: 2 } });

export const handler = withRateLimit(() => new Response('ok'), { limiter, key: () => 'key', tier: 'free' });
export const limitedFetch: typeof fetch = throttledFetch(createLimiter({ limits: '10/s' }));
