// The worker of examples/worker-fleet, on bottleneck, with the same room for jitter.
import Bottleneck from 'bottleneck';
import Redis from 'ioredis5';
import { settings, workForEver } from '../examples/worker-fleet/jobs.js';

const { redisUrl, limit, perMs, jitterMs } = settings;

const limiter = new Bottleneck({
  id: 'upstream',
  // Its reservoir refills in fixed steps, which a sliding limit would refuse; even spacing is what fits.
  minTime: (perMs + jitterMs) / limit,
  connection: new Bottleneck.IORedisConnection({ client: new Redis(redisUrl), Redis }),
});
await limiter.ready();

await workForEver(limiter.wrap(fetch));
