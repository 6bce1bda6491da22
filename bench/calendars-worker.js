// One job with calendars, in a process that has met none.
import { createLimiter, memoryStore } from 'headgate';
import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';
import { times } from '../test/bounds/loads.js';
import { usedBytes } from '../test/support/heap.js';
import { QUOTAS } from './customers.js';

const AT_ONCE = 500;

const settings = JSON.parse(process.argv[2]);
const { url, name = 'stream' } = settings;
const store = url ? redisStore({ client: new Redis(url), timeout: '30s' }) : memoryStore();
const limiter = createLimiter({ name, limits: 'unlimited', store, onStoreError: 'throw' });
let made = 0;
const newQuotas = (count, prefix) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [prefix + index, QUOTAS.calendar(made++)]));

const JOBS = {
  async store({ keyCount, count, merge = false }) {
    if (merge) made = keyCount * count;
    await times(keyCount, (key) => limiter.setLimits(key, newQuotas(count, merge ? 'merged' : 'stored'), { merge }));
    return 'stored';
  },

  /** How much the heap has grown at each of `lengths`. The store's own records are no part of that. */
  async stream({ lengths }) {
    const give = () => limiter.tryConsume('k', { limits: newQuotas(1, 'month') });
    const storeAndCall = (key) => Promise.all([limiter.setLimits(key, newQuotas(1, 'month')), limiter.tryConsume(key)]);
    const before = usedBytes();
    const sizes = [];
    for (const length of lengths) {
      while (made < length) await times(AT_ONCE, () => (url ? storeAndCall(made) : give()));
      sizes.push(usedBytes() - before);
    }
    return sizes;
  },
};

process.send(await JOBS[settings.job](settings), () => process.exit());
