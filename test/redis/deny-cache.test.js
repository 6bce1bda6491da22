import { acquireAll, calendarWindow, createLimiter, fixedWindow, manualClock, tryConsumeAll } from 'headgate';
import { redisStore } from 'headgate/redis';
import { expect } from 'vitest';
import { test as base, countAllowed, limiterOn, PATIENT, scriptCalls, times } from './harness.js';

const limits = fixedWindow({ limit: 10, per: '1m' });

const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern.
  clock: ({}, use) => use(manualClock()),
  store: ({ client, clock }, use) => use(redisStore({ client, clock, denyCache: true, ...PATIENT })),
  limiter: ({ store }, use) => use(createLimiter({ name: 'api', store, limits, tiers: { pro: '100/min' } })),
  elsewhere: ({ client, clock }, use) => use(limiterOn(client, { limits }, { clock })),
});

async function exhaust(limiter, key = 'user') {
  await limiter.tryConsume(key, { cost: 10 });
  expect((await limiter.tryConsume(key)).reason).toBe('limited');
}

test('a flood on a refused key costs Redis one call a second', async ({ server, limiter, clock }) => {
  await exhaust(limiter);
  const before = await scriptCalls(server);
  for (let step = 0; step < 55; step++) {
    clock.advance(100);
    expect(countAllowed(await times(20, () => limiter.tryConsume('user')))).toBe(0);
  }
  expect((await scriptCalls(server)) - before).toBe(5);
});

test('a refusal for headroom is not repeated', async ({ limiter, elsewhere }) => {
  await limiter.tryConsume('user', { cost: 5 });
  expect((await limiter.tryConsume('user', { headroom: 0.5 })).reason).toBe('limited');
  await elsewhere.reset('user');
  expect((await limiter.tryConsume('user', { headroom: 0.5 })).allowed).toBe(true);
});

test('a waiter on several keys is not rejected on a repeated refusal', async ({ limiter, elsewhere }) => {
  const entries = ['user', 'team'].map((key) => ({ limiter, key }));
  await limiter.tryConsume('user', { cost: 10 });
  expect((await limiter.tryAcquire('user')).reason).toBe('limited');
  await elsewhere.reset('user');
  expect((await acquireAll(entries, { maxWait: 0 })).allowed).toBe(true);
});

test('it is off by default', async ({ server, elsewhere }) => {
  await exhaust(elsewhere);
  const before = await scriptCalls(server);
  await elsewhere.tryConsume('user');
  expect(await scriptCalls(server)).toBe(before + 1);
});

test('a repeated refusal is the one Redis would give', async ({ server, limiter, elsewhere, clock }) => {
  await exhaust(limiter);
  clock.advance(300);
  const before = await scriptCalls(server);
  const repeated = await limiter.tryConsume('user');
  expect(await scriptCalls(server)).toBe(before);
  expect(repeated.retryAfterMs).toBe(59_700);
  expect(JSON.stringify(repeated)).toBe(JSON.stringify(await elsewhere.tryConsume('user')));
});

test('a refusal is not repeated past its wait', async ({ limiter, clock }) => {
  clock.set(59_800);
  await exhaust(limiter);
  clock.advance(199);
  expect((await limiter.tryConsume('user')).retryAfterMs).toBe(1);
  clock.advance(1);
  expect((await limiter.tryConsume('user')).allowed).toBe(true);
});

test('a change made elsewhere is seen within a second', async ({ limiter, elsewhere, clock }) => {
  await exhaust(limiter);
  await elsewhere.reset('user');
  clock.advance(1000);
  expect((await limiter.tryConsume('user')).allowed).toBe(true);
});

test('a clock that steps back does not prolong a refusal', async ({ limiter, elsewhere, clock }) => {
  clock.set(600_000);
  await exhaust(limiter);
  await elsewhere.reset('user');
  clock.set(0);
  await limiter.tryConsume('user');
  clock.advance(1000);
  expect((await limiter.tryConsume('user')).allowed).toBe(true);
});

test('a cheaper call, another tier, other limits, key or limiter are still asked about', async ({ limiter, store }) => {
  const refuse = async () => expect((await limiter.tryConsume('user', { cost: 8 })).allowed).toBe(false);
  await limiter.tryConsume('user', { cost: 5 });
  for (const options of [
    { cost: 1 },
    { cost: 0 },
    { cost: 8, partial: true },
    { cost: 8, tier: 'pro' },
    { cost: 8, limits: '50/hour' },
  ]) {
    await refuse();
    expect((await limiter.tryConsume('user', options)).allowed, JSON.stringify(options)).toBe(true);
  }
  await refuse();
  expect((await limiter.tryConsume('other', { cost: 8 })).allowed).toBe(true);
  expect((await createLimiter({ name: 'b', store, limits }).tryConsume('user', { cost: 8 })).allowed).toBe(true);
});

test('a dearer call gets its own answer', async ({ limiter }) => {
  await exhaust(limiter);
  expect((await limiter.tryConsume('user', { cost: 11 })).reason).toBe('too-large');
});

test('a joint refusal does not stick to the entries that had room', async ({ limiter }) => {
  await exhaust(limiter);
  const entries = ['other', 'user'].map((key) => ({ limiter, key }));
  expect((await tryConsumeAll(entries)).allowed).toBe(false);
  expect((await limiter.tryConsume('other')).remaining).toBe(9);
});

const localChanges = {
  reset: async (limiter) => {
    await limiter.tryConsume('user', { cost: 10 });
    return () => limiter.reset('user');
  },
  unblock: async (limiter) => {
    await limiter.block('user', '1h');
    return () => limiter.unblock('user');
  },
  setLimits: async (limiter) => {
    await limiter.tryConsume('user', { cost: 10 });
    return () => limiter.setLimits('user', { ...limits, limit: 20 });
  },
  clearLimits: async (limiter) => {
    await limiter.setLimits('user', { ...limits, limit: 0 });
    return () => limiter.clearLimits('user');
  },
  refund: async (limiter) => {
    const permit = await limiter.tryAcquire('user', { cost: 10 });
    return () => permit.refund();
  },
  settle: async (limiter) => {
    const permit = await limiter.tryAcquire('user', { cost: 10 });
    return () => permit.settle(1);
  },
};

test.for(Object.keys(localChanges))('a local %s takes effect at once', async (name, { limiter }) => {
  const change = await localChanges[name](limiter);
  expect((await limiter.tryConsume('user')).allowed).toBe(false);
  await change();
  expect((await limiter.tryConsume('user')).allowed).toBe(true);
});

test.for(Object.keys(localChanges))('a refusal in flight does not outlive a local %s', async (name, { limiter }) => {
  const change = await localChanges[name](limiter);
  const [refusal] = await Promise.all([limiter.tryConsume('user'), change()]);
  expect(refusal.allowed).toBe(false);
  expect((await limiter.tryConsume('user')).allowed).toBe(true);
});

test('its size is bounded', async ({ limiter }) => {
  async function heapAfterRefusing(from, to) {
    for (let first = from; first < to; first += 5000) {
      await times(5000, (index) => limiter.tryConsume(`user${first + index}`, { cost: 11 }));
    }
    globalThis.gc();
    return process.memoryUsage().heapUsed;
  }
  // The clock stands still, so nothing leaves by age.
  const before = await heapAfterRefusing(0, 20_000);
  expect((await heapAfterRefusing(20_000, 80_000)) - before).toBeLessThan(5_000_000);
});

test('a dearer call on a sliding limit is told a wait that is long enough', async ({ store, clock }) => {
  const limiter = createLimiter({ name: 'api', store, limits: '3/10s' });
  for (let call = 0; call < 3; call++) {
    await limiter.tryConsume('user');
    clock.advance(3000);
  }
  expect((await limiter.tryConsume('user')).retryAfterMs).toBe(1000);
  expect((await limiter.tryConsume('user', { cost: 3 })).retryAfterMs).toBe(7000);
});

test("a calendar window's refusal is repeated with its period, and only until that ends", async ({
  server,
  store,
  clock,
}) => {
  const periodEnd = clock.now() + 600;
  const quota = calendarWindow({ limit: 10, per: 'month', anchor: periodEnd });
  const limiter = createLimiter({ name: 'api', store, limits: quota });
  await exhaust(limiter);
  const before = await scriptCalls(server);
  clock.advance(599);
  expect(await limiter.tryConsume('user')).toMatchObject({ retryAfterMs: 1, limits: [{ used: 10, periodEnd }] });
  expect(await scriptCalls(server)).toBe(before);
  clock.advance(1);
  expect(await limiter.tryConsume('user')).toMatchObject({ allowed: true, limits: [{ periodStart: periodEnd }] });
});

test('a refusal under a merge is repeated for limits given anew with each call', async ({
  server,
  limiter,
  elsewhere,
}) => {
  const options = (tokens) => ({ limits: { tokens: '100/hour', '1m': limits }, cost: { tokens } });
  await elsewhere.setLimits('user', { '1m': '1/hour' }, { merge: true });
  await times(2, () => limiter.tryConsume('user', options(5)));
  const before = await scriptCalls(server);
  const repeated = await limiter.tryConsume('user', options(5));
  expect(await scriptCalls(server)).toBe(before);
  expect(repeated.toJSON()).toEqual((await elsewhere.tryConsume('user', options(5))).toJSON());
  await limiter.setLimits('user', { '1m': '2/hour' }, { merge: true });
  expect((await limiter.tryConsume('user', options(5))).allowed).toBe(true);
});

test.for([
  ['stored limits', false],
  ['a merge', true],
])('a refusal is not repeated past the end of %s', async ([, merge], { limiter, clock }) => {
  await limiter.setLimits('user', { '1m': '1/hour' }, { ttl: 300, merge });
  expect(countAllowed(await times(2, () => limiter.tryConsume('user')))).toBe(1);
  clock.advance(300);
  expect(await limiter.tryConsume('user')).toMatchObject({ allowed: true, limit: 10 });
});
