import { redisStore } from 'headgate/redis';
import { storeSuite } from '../suite/index.js';
import { sharedRedis } from '../support/shared-redis.js';

const redis = sharedRedis();
let stores = 0;

storeSuite('Redis', (options) =>
  redisStore({ client: redis.client, prefix: `suite${stores++}`, timeout: '30s', ...options }),
);
