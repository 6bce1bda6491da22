// What the conductor and its workers agree on.
import { createLimiter, slidingLog, slidingWindow } from 'headgate';
import { redisStore } from 'headgate/redis';

export const WORKER_CLIENTS = ['ioredis 6', 'node-redis 6', 'iovalkey', 'Glide'];
export const KEYS = Array.from({ length: 10 }, (_, index) => `user${index}`);
export const LIMIT = 200;
export const PER_MS = 1000;
export const TIMEOUT_MS = 500;

/** Every charge also lands in a log, with the call's id as its label: Redis's own account of what it charged. */
export function limiterOn(client, timeout = TIMEOUT_MS) {
  return createLimiter({
    name: 'chaos',
    limits: { quota: slidingWindow({ limit: LIMIT, per: PER_MS }), audit: slidingLog({ limit: 1e9, per: '1d' }) },
    store: redisStore({ client, timeout, instances: WORKER_CLIENTS.length }),
  });
}
