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
  // We count a request when it leaves and the API when it arrives, so our period is longer by what that delay may vary.
  limits: slidingLog({ limit, per: perMs + jitterMs }),
  store: redisStore({ client }),
});

await workForEver(throttledFetch(limiter));
