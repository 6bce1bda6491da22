import { concurrency, createLimiter, tryAcquireAll, tryConsumeAll } from 'headgate';
import { expect, it } from 'vitest';
import { atOnce, countAllowed, START } from './kit.js';

const places = (limit, lease) => concurrency({ limit, lease });

export function concurrencyTests({ makeStore, setup }) {
  /** Moving this clock wakes nothing, so holders never renew: to the store they are dead. */
  async function setupDead(limits) {
    let now = START;
    const store = await makeStore({ clock: { now: () => now } });
    const at = (ms) => {
      now = START + ms;
    };
    return { at, limiter: createLimiter({ name: 'test', limits, store, onStoreError: 'throw' }) };
  }

  it('gives each permit one place, whatever its cost', async () => {
    const { limiter } = await setup({ limits: places(2) });
    const [first, second, third] = await Promise.all([50, 0, 1].map((cost) => limiter.tryAcquire('k', { cost })));
    expect(first).toMatchObject({ allowed: true, granted: 50, limit: 2, remaining: 1, resetAfterMs: 30_000 });
    expect(second).toMatchObject({ allowed: true, limits: [{ name: 'concurrency', perMs: 0, used: 2 }] });
    expect(third).toMatchObject({ allowed: false, reason: 'limited', remaining: 0, retryAfterMs: 1000 });
  });

  it('frees a place once, however it is given up', async () => {
    const { limiter, used } = await setup({ limits: places(5) });
    const permits = await atOnce(6, () => limiter.tryAcquire('k'));
    expect(countAllowed(permits)).toBe(5);
    await Promise.all([permits[0].release(), permits[0].release(), permits[0].refund(), permits[5].release()]);
    expect(await used()).toEqual([4]);
    await Promise.all([permits[1].settle(9), permits[2].refund(), permits[3][Symbol.asyncDispose]()]);
    expect(await used()).toEqual([1]);
  });

  it('decides a place and a rate as one', async () => {
    const { limiter, used } = await setup({ limits: [places(1), '2/min'] });
    const [first] = await atOnce(2, () => limiter.tryAcquire('k'));
    expect(await used()).toEqual([1, 1]);
    await first.release();
    await (await limiter.tryAcquire('k')).release();
    expect((await limiter.tryAcquire('k')).retryAfterMs).toBe(60_000);
    expect(await used()).toEqual([0, 2]);
  });

  it('takes no place when another entry refuses', async () => {
    const { limiter, used } = await setup({ limits: places(1) });
    await limiter.tryAcquire('busy');
    const entriesOf = (keys) => keys.map((key) => ({ limiter, key }));
    expect((await tryAcquireAll(entriesOf(['a', 'b', 'busy']))).allowed).toBe(false);
    const permit = await tryAcquireAll(entriesOf(['a', 'b']));
    expect([await used('a'), await used('b')]).toEqual([[1], [1]]);
    await permit.release();
    expect([await used('a'), await used('b')]).toEqual([[0], [0]]);
  });

  it('refuses all at a limit of 0', async () => {
    const { limiter } = await setup({ limits: places(0) });
    expect(await limiter.tryAcquire('k')).toMatchObject({ reason: 'too-large', retryAfterMs: Infinity });
  });

  it('never blocks for want of a place', async () => {
    const { limiter } = await setup({ limits: places(1), blockFor: '1h' });
    const [permit] = await atOnce(2, () => limiter.tryAcquire('k'));
    await permit.release();
    expect((await limiter.tryAcquire('k')).allowed).toBe(true);
  });

  it('makes tryConsume an error, for stored limits too, and spends nothing', async () => {
    const { limiter, used } = await setup({ limits: '5/min' });
    const limits = [places(1), '5/min'];
    const error = { code: 'INVALID_ARGUMENT', message: expect.stringContaining('cquire') };
    await expect(limiter.tryConsume('k', { limits })).rejects.toMatchObject(error);
    await limiter.setLimits('k', limits);
    await expect(limiter.tryConsume('k')).rejects.toMatchObject(error);
    await expect(tryConsumeAll(['a', 'k'].map((key) => ({ limiter, key })))).rejects.toMatchObject(error);
    expect([await used('a'), await used('k')]).toEqual([[0], [0, 0]]);
  });

  it("frees a dead holder's place after the lease, and its late release frees nobody else's", async () => {
    const { limiter, at } = await setupDead(places(1, '1h'));
    const dead = await limiter.tryAcquire('k');
    at(3_599_999);
    expect(await limiter.tryAcquire('k')).toMatchObject({ allowed: false, resetAfterMs: 1 });
    at(3_600_000);
    const next = await limiter.tryAcquire('k');
    expect(next.allowed).toBe(true);
    await dead.release();
    expect((await limiter.peek('k')).allowed).toBe(false);
    await next.release();
  });

  it('keeps what a lease had left when the clock steps back', async () => {
    const { limiter, at } = await setupDead(places(1, '1h'));
    at(36_000_000);
    const dead = await limiter.tryAcquire('k');
    at(0);
    expect(await limiter.tryAcquire('k')).toMatchObject({ allowed: false, resetAfterMs: 3_600_000 });
    await dead.release();
    expect((await limiter.peek('k')).allowed).toBe(true);
  });

  it('renews a place until it is released, and no longer', async () => {
    const { limiter, clock, quiet, used } = await setup({ limits: places(1, '3s') });
    const permit = await limiter.tryAcquire('k');
    for (let second = 0; second < 4; second++) {
      clock.advance('1s');
      await quiet();
    }
    expect(await limiter.peek('k')).toMatchObject({ allowed: false, resetAfterMs: 3000 });
    await permit.release();
    clock.advance('1s');
    await quiet();
    expect(await used()).toEqual([0]);
  });

  it('retakes a lapsed place only if there is room', async () => {
    const { limiter, clock, quiet, used } = await setup({ limits: places(1, '3s') });
    await limiter.tryAcquire('k');
    clock.advance('10s');
    await quiet();
    expect(await used()).toEqual([1]);
    await limiter.reset('k');
    expect((await limiter.tryAcquire('k')).allowed).toBe(true);
    clock.advance('1s');
    await quiet();
    expect(await used()).toEqual([1]);
  });
}
