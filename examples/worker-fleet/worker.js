import { createLimiter, slidingLog } from 'headgate';
import { throttledFetch } from 'headgate/outbound';
import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';
import { settings, workForEver } from './jobs.js';

const { redisUrl, limit, perMs, jitterMs } = settings;

const client = new Redis(redisUrl);
await client.ping();

const limiter = createLimiter({
  name: 'upstream',
  limits: {
    // We count a request when it leaves and the API when it arrives: the period is longer by what that delay may vary.
    allowance: slidingLog({ limit, per: perMs + jitterMs }),
    // A whole allowance sent at once makes jitter of its own, so it goes a thirtieth at a time.
    pace: slidingLog({ limit: Math.ceil(limit / 30), per: Math.ceil(perMs / 32) }),
  },
  store: redisStore({ client }),
});

await workForEver(throttledFetch(limiter));
