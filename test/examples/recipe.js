import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { manualClock, memoryStore } from 'headgate';
import { redisStore } from 'headgate/redis';
import { describe, onTestFinished } from 'vitest';
import { sharedRedis } from '../support/shared-redis.js';

/** Runs a recipe's tests on each store. `defineTests` gets a function that makes an empty store and its clock. */
export function onEachStore(defineTests) {
  const withClock = (makeStore) => () => {
    const clock = manualClock(Date.UTC(2030, 0));
    return { clock, store: makeStore(clock) };
  };

  describe('in memory', () => defineTests(withClock((clock) => memoryStore({ clock }))));

  describe('on Redis', () => {
    const redis = sharedRedis();
    defineTests(
      withClock((clock) => redisStore({ client: redis.client, clock, prefix: randomUUID(), timeout: '20s' })),
    );
  });
}

/** Serves an Express app or an HTTP server until the test ends. Returns its `host:port`. */
export async function serve(app) {
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(async () => {
    server.close().closeAllConnections();
    await once(server, 'close');
  });
  return `127.0.0.1:${server.address().port}`;
}

/** The results of `count` calls made one after another. */
export async function inTurn(count, call) {
  const results = [];
  for (let index = 0; index < count; index++) results.push(await call(index));
  return results;
}

export const times = (count, value) => Array(count).fill(value);
