const assert = require('node:assert/strict');
const { randomUUID } = require('node:crypto');
const Redis = require('ioredis');

/** Runs a limiter on each store. `mine` makes the limiter, and `theirs` everything that is handed to it. */
module.exports = async function use(mine, theirs = mine) {
  const client = new Redis(process.env.REDIS_URL);
  try {
    for (const makeStore of [
      (clock) => theirs.memoryStore({ clock }),
      (clock) => theirs.redisStore({ client, clock, prefix: randomUUID(), timeout: '20s' }),
      (clock) => mine.redisStore({ client, clock, prefix: randomUUID(), timeout: '20s' }),
    ]) {
      const clock = theirs.manualClock(1_000_000);
      await useStore(mine, theirs, makeStore(clock), clock);
    }
  } finally {
    client.disconnect();
  }
};

async function useStore(mine, theirs, store, clock) {
  const options = { name: 'api', limits: theirs.gcra({ limit: 2, per: '2s' }), store, onStoreError: 'throw' };
  const limiter = mine.createLimiter(options);
  const twin = theirs.createLimiter(options);
  const key = theirs.addressKey('2001:db8::1');

  assert.equal((await limiter.tryConsume(key)).remaining, 1);
  assert.equal((await twin.tryConsume(mine.addressKey('2001:db8::2'))).remaining, 0);
  assert.equal((await limiter.tryConsume(key)).retryAfterMs, 1000);

  await assert.rejects(limiter.acquire(key, { maxWait: 10 }), (error) => {
    return (
      error instanceof mine.HeadgateError && error instanceof theirs.HeadgateError && error.code === 'LIMIT_EXCEEDED'
    );
  });
  const waiting = limiter.acquire(key);
  await limiter.peek(key);
  clock.advance('1s');
  assert.equal((await waiting).allowed, true);

  const entries = [
    { limiter, key: 'one' },
    { limiter: twin, key: 'other', cost: 2 },
  ];
  const permit = await mine.tryAcquireAll(entries);
  assert.equal((await theirs.tryConsumeAll(entries)).allowed, false);
  await permit.refund();
  assert.equal((await theirs.tryConsumeAll(entries)).allowed, true);

  const ok = () => new Response('ok');
  const handler = theirs.withRateLimit(ok, { limiter, key: () => 'web', cost: 2 });
  const request = () => new Request('http://localhost/');
  assert.deepEqual([(await handler(request())).status, (await handler(request())).status], [200, 429]);

  await theirs.throttledFetch(limiter, { key: 'outbound', fetch: async () => ok() })(request());
  assert.equal((await limiter.peek('outbound')).remaining, 1);
  await store.close();
}
