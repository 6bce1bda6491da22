// What the conductor and its workers agree on.
import { concurrency, createLimiter, fixedWindow, slidingLog, slidingWindow } from 'headgate';
import { redisStore } from 'headgate/redis';

export const WORKER_CLIENTS = ['ioredis 6', 'node-redis 6', 'iovalkey', 'Glide'];
export const KEYS = Array.from({ length: 10 }, (_, index) => `user${index}`);
export const LIMIT = 200;
export const PER_MS = 1000;
export const PLACES = 20;
export const TIMEOUT_MS = 500;

/** Charges also land in a log, with the call's id as their label: Redis's own account of what it charged. */
export function limitersOn(client, timeout = TIMEOUT_MS) {
  const store = redisStore({ client, timeout, instances: WORKER_CLIENTS.length });
  const audit = slidingLog({ limit: 1e9, per: '1d' });
  const limiter = (name, limits) => createLimiter({ name, limits, store });
  return {
    store,
    rated: limiter('rated', { quota: slidingWindow({ limit: LIMIT, per: PER_MS }), audit }),
    // No lease ends within a run, so a stranded place stays to be seen.
    placed: limiter('placed', { places: concurrency({ limit: PLACES, lease: '1d' }), audit }),
    plain: limiter('plain', fixedWindow({ limit: 1e9, per: '1d', align: 'first-call' })),
  };
}
