import { concurrency, createLimiter, manualClock, memoryStore, tryConsumeAll } from 'headgate';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Page } from '../../src/stores/memory/pages.ts';
import { EACH_RATE } from '../suite/kit.js';

const keysOf = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

function setup(maxKeys, limits = '10/hour') {
  const clock = manualClock();
  const store = memoryStore({ clock, maxKeys });
  const limiter = createLimiter({ limits, store });
  return {
    clock,
    store,
    limiter,
    charge(keys, options) {
      for (const key of keys) limiter.tryConsumeSync(key, options);
      return keys;
    },
    /** How many of `keys` the store still knows to have used something or to be blocked. */
    async kept(keys) {
      const decisions = await Promise.all(keys.map((key) => limiter.peek(key)));
      return decisions.filter(({ limit, remaining }) => remaining < limit).length;
    },
  };
}

describe('maxKeys', () => {
  it('drops nothing until it is reached', async () => {
    const { charge, kept } = setup(1000);
    expect(await kept(charge(keysOf('k', 1000)))).toBe(1000);
  });

  it.each([1, 2, 100, 5000])('of %i is never passed, and the newest key always counts', async (maxKeys) => {
    const { charge, kept } = setup(maxKeys);
    const keys = charge(keysOf('k', maxKeys * 4));
    const count = await kept(keys);
    expect(count).toBeLessThanOrEqual(maxKeys);
    expect(count).toBeGreaterThanOrEqual(maxKeys / 2);
    expect(await kept(keys.slice(-1))).toBe(1);
  });

  it('drops expired keys before live ones', async () => {
    const { clock, charge, kept } = setup(1000);
    const live = charge(keysOf('live', 500));
    charge(keysOf('brief', 500), { limits: '1/s' });
    clock.advance('1m');
    const fresh = charge(keysOf('fresh', 500));
    expect([await kept(live), await kept(fresh)]).toEqual([500, 500]);
  });

  it.each(EACH_RATE)('%s: a flood of new keys frees nobody', async (_, rate) => {
    const { limiter, charge, kept } = setup(1000, rate(10, '1h'));
    const exhausted = charge(keysOf('exhausted', 200), { cost: 10 });
    const busy = charge(keysOf('busy', 200), { cost: 8 });
    const blocked = keysOf('blocked', 200);
    for (const key of blocked) await limiter.block(key, '1h');
    charge(keysOf('flood', 20_000));
    expect([await kept(exhausted), await kept(busy), await kept(blocked)]).toEqual([200, 200, 200]);
  });

  it('judges a key by the limits it was charged under', async () => {
    const { limiter, charge } = setup(1000, '1000/hour');
    const options = { limits: '2/hour', cost: 2 };
    const exhausted = charge(keysOf('small plan', 200), options);
    charge(keysOf('flood', 10_000), { cost: 20 });
    expect(exhausted.filter((key) => limiter.tryConsumeSync(key, options).allowed)).toEqual([]);
  });

  it('keeps a held concurrency place through a flood', async () => {
    const { limiter, charge } = setup(100);
    const limits = concurrency({ limit: 1 });
    await limiter.tryAcquire('held', { limits });
    charge(keysOf('flood', 2000));
    expect((await limiter.tryAcquire('held', { limits })).allowed).toBe(false);
  });

  it('is shared by all limiters of the store, and a flood on one frees nobody on another', async () => {
    const { store, charge, kept } = setup(1000);
    const login = createLimiter({ limits: '5/hour', store });
    const locked = keysOf('locked', 600);
    for (const key of locked) login.tryConsumeSync(key, { cost: 5 });
    expect(await kept(charge(keysOf('flood', 10_000)))).toBeLessThanOrEqual(400);
    expect(locked.filter((key) => login.tryConsumeSync(key).allowed)).toEqual([]);
  });

  it('holds when every key is exhausted', async () => {
    const { charge, kept } = setup(100);
    expect(await kept(charge(keysOf('k', 1000), { cost: 10 }))).toBeLessThanOrEqual(100);
  });

  it('looks at a bounded part of a big store of exhausted keys, and lifts no block', async () => {
    const { limiter, charge, kept } = setup(80_000);
    const blocked = keysOf('blocked', 500);
    for (const key of blocked) await limiter.block(key, Infinity);
    charge(keysOf('exhausted', 79_500), { cost: 10 });
    const { expiryMs } = Page.prototype;
    onTestFinished(() => Object.assign(Page.prototype, { expiryMs }));
    let looks = 0;
    Page.prototype.expiryMs = function (base) {
      looks++;
      return expiryMs.call(this, base);
    };
    const looksByCall = keysOf('flood', 1000).map((key) => {
      looks = 0;
      charge([key], { cost: 10 });
      return looks;
    });
    expect(Math.max(...looksByCall)).toBeGreaterThan(20_000);
    expect(Math.max(...looksByCall)).toBeLessThan(30_000);
    expect(looksByCall.reduce((sum, each) => sum + each) / 1000).toBeLessThan(300);
    expect(await kept(blocked)).toBe(500);
  });

  it('never drops stored limits, and still limits other keys when they fill the store', async () => {
    const { limiter, charge } = setup(100);
    const customers = keysOf('customer', 300);
    for (const key of customers) await limiter.setLimits(key, '77/hour');
    charge(keysOf('flood', 1000), { cost: 10 });
    expect(customers.map((key) => limiter.tryConsumeSync(key).limit)).toEqual(Array(300).fill(77));
    charge(['new'], { cost: 10 });
    expect(limiter.tryConsumeSync('new').allowed).toBe(false);
  });

  it('counts a long key as several', async () => {
    const { charge, kept } = setup(1000);
    expect(await kept(charge(keysOf('x'.repeat(16_000), 1000)))).toBeLessThan(200);
  });

  it.each([
    ['long keys', 100, 100, keysOf('x'.repeat(16_000), 3000)],
    ['keys into the last few places', 9990, 10_000, keysOf('flood', 300)],
  ])('lifts no block and frees no exhausted key in a flood of %s', async (_, blocks, exhaustedCount, flood) => {
    const { limiter, charge, kept } = setup(20_000);
    const blocked = keysOf('blocked', blocks);
    for (const key of blocked) await limiter.block(key, Infinity);
    const exhausted = charge(keysOf('exhausted', exhaustedCount), { cost: 10 });
    charge(flood);
    expect([await kept(blocked), await kept(exhausted)]).toEqual([blocks, exhaustedCount]);
  });

  it('lifts no block in a flood of long keys that are each exhausted', async () => {
    const { limiter, charge, kept } = setup(20_000);
    const blocked = keysOf('blocked', 100);
    for (const key of blocked) await limiter.block(key, Infinity);
    charge(keysOf('x'.repeat(16_000), 1000), { cost: 10 });
    expect(await kept(blocked)).toBe(100);
  });

  it('holds across many small limiters of a big store', async () => {
    const { store } = setup(17_000);
    const limiters = keysOf('name', 200).map((name) => createLimiter({ name, limits: '10/hour', store }));
    const keys = keysOf('k', 100);
    for (const limiter of limiters)
      for (const key of keys) limiter.tryConsumeSync(key, { cost: key === 'k0' ? 10 : 1 });
    const decisions = await Promise.all(limiters.flatMap((limiter) => keys.map((key) => limiter.peek(key))));
    expect(decisions.filter(({ remaining }) => remaining < 10).length).toBeLessThanOrEqual(17_000);
    expect(decisions.filter(({ allowed }) => !allowed)).toHaveLength(200);
  });

  it('charges the right keys when a joint call makes room in mid-decision', async () => {
    const { limiter } = setup(20);
    for (let round = 0; round < 200; round++) {
      const entries = keysOf(`${round}:`, 5).map((key, index) => ({ limiter, key, cost: index + 1 }));
      expect((await tryConsumeAll(entries)).limits.map(({ used }) => used)).toEqual([1, 2, 3, 4, 5]);
      for (const { key, cost } of entries) expect([0, cost]).toContain((await limiter.peek(key)).limits[0].used);
    }
  });

  it("gives a dropped key's refund to nobody", async () => {
    const { limiter, charge } = setup(10);
    const permit = await limiter.tryAcquire('dropped');
    const flood = charge(keysOf('flood', 100), { cost: 9 });
    expect(limiter.tryConsumeSync('dropped', { cost: 9 }).remaining).toBe(1);
    await permit.refund();
    expect((await limiter.peek('dropped')).remaining).toBe(1);
    for (const key of flood) expect([1, 10]).toContain((await limiter.peek(key)).remaining);
  });
});

describe('a flood of new keys', () => {
  it('does not free a key that was last charged on another limit', () => {
    const store = memoryStore({ clock: manualClock(), maxKeys: 1000 });
    const limiter = createLimiter({ tiers: { login: '5/hour', read: '1000/min' }, store });
    limiter.tryConsumeSync('victim', { tier: 'login', cost: 5 });
    limiter.tryConsumeSync('victim', { tier: 'read' });
    for (const key of keysOf('flood', 2000)) limiter.tryConsumeSync(key, { tier: 'read' });
    expect(limiter.tryConsumeSync('victim', { tier: 'login' }).reason).toBe('limited');
  });

  it("drops its own exhausted keys before another limiter's", () => {
    const { store, limiter: login, charge } = setup(1000, '1/hour');
    const sms = createLimiter({ limits: '1/min', store });
    sms.tryConsumeSync('first');
    charge(['victim']);
    for (const key of keysOf('flood', 2000)) sms.tryConsumeSync(key);
    expect(login.tryConsumeSync('victim').reason).toBe('limited');
  });
});
