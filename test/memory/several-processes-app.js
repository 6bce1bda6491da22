// Makes limiters in the way that its first argument names. With `cluster` or `fork` after that, it does so in a child.
import { fork } from 'node:child_process';
import cluster from 'node:cluster';
import { createLimiter, memoryStore } from 'headgate';
import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';

const STORES = {
  default: () => undefined,
  memory: () => memoryStore(),
  meant: () => memoryStore({ perProcess: true }),
  'older Node': () => {
    process.getBuiltinModule = undefined;
  },
  'Redis that is down': () => {
    const client = new Redis({ lazyConnect: true });
    client.connect = client.sendCommand = () => Promise.reject(new Error('Down'));
    return redisStore({ client });
  },
};

const [store, child] = process.argv.slice(2);
if (child === 'cluster' && cluster.isPrimary) cluster.fork();
else if (child === 'fork') fork(process.argv[1], [store]);
else {
  for (const name of ['a', 'b']) {
    const limiter = createLimiter({ name, limits: '10/min', store: STORES[store]() });
    limiter.on('degraded', () => {});
    console.log((await limiter.tryConsume('k')).remaining);
  }
  process.exit();
}
