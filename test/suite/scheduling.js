import { acquireAll, concurrency } from 'headgate';
import { expect, it } from 'vitest';
import { watchStore } from '../support/quiet-store.js';
import { watch } from './kit.js';

export function schedulingTests({ setup }) {
  /** A shared key of `limits`, and a limiter for tenants. `served` lists the names of those who have passed. */
  async function gateway(limits, tenantLimits = '100/s') {
    const kit = await setup({ limits });
    const { limiter, clock, store } = kit;
    const tenants = kit.limiterOf({ name: 'tenants', limits: tenantLimits });
    const { quiet } = watchStore(store, ['test', 'tenants']);
    const served = [];
    const noted = (name, promise) => watch(promise.then((permit) => served.push(name) && permit));
    const entries = (tenant, cost, headroom) => [
      { limiter: tenants, key: tenant, cost },
      { limiter, key: 'k', cost, headroom },
    ];
    return {
      ...kit,
      tenants,
      served,
      quiet,
      call: (name, options) => noted(name, limiter.acquire('k', options)),
      callAs: (name, tenant, { cost, headroom, ...options } = {}) =>
        noted(name, acquireAll(entries(tenant, cost, headroom), options)),
      async pass(seconds) {
        await quiet();
        for (let second = 0; second < seconds; second++) {
          clock.advance('1s');
          await quiet();
        }
        return served.join(' ');
      },
    };
  }

  it('serves the highest priority first, and equals in order of arrival', async () => {
    const { call, pass } = await gateway('1/s');
    for (const [name, priority] of Object.entries({ a: 0, b: -1, c: 0, d: 5, e: 0.5, f: 5 })) call(name, { priority });
    expect(await pass(5)).toBe('a d f e c b');
  });

  it('lets an urgent call that fits pass a large one that does not', async () => {
    const { call, pass } = await gateway('5/s');
    call('first', { cost: 3 });
    call('large', { cost: 4 });
    await pass(0);
    call('small');
    call('urgent', { priority: 1, maxWait: 0 });
    expect(await pass(0)).toBe('first urgent');
    expect(await pass(1)).toBe('first urgent large small');
  });

  it('gives groups a call each in turn, within a priority', async () => {
    const { call, pass } = await gateway('2/s');
    for (const name of ['a1', 'a2', 'a3', 'a4', 'a5', 'b1', 'b2', 'c1']) call(name, { group: name[0] });
    call('none1');
    call('none2');
    call('A', { group: 'a', priority: 1 });
    await pass(0);
    // Only a store that answers at once has served a2 before A arrives.
    expect(await pass(5)).toMatch(/^a1 (a2 A|A a2) (a3 )?b1 c1 none1 a[34] b2 none2 (a4 )?a5$/);
  });

  it('takes a number and its text for one group, and keeps its turn when its first waiter leaves', async () => {
    const { call, pass, limiter } = await gateway('1/s');
    await limiter.tryConsume('k');
    const controller = new AbortController();
    call('gone', { group: 7, signal: controller.signal });
    call('other', { group: 8 });
    call('seven', { group: '7' });
    call('again', { group: 7 });
    await pass(0);
    controller.abort();
    expect(await pass(3)).toBe('seven other again');
  });

  it('does not hold a waiter behind one that asks for more headroom, whatever their priority', async () => {
    const { call, pass } = await gateway('4/s');
    for (const name of ['b1', 'b2', 'b3']) call(name, { headroom: 0.5, priority: 9 });
    await pass(0);
    call('more', { headroom: 0.75 });
    call('less', { headroom: 0.25, maxWait: 0 });
    call('none', { maxWait: 0 });
    expect(await pass(0)).toBe('b1 b2 less none');
    expect(await pass(2)).toBe('b1 b2 less none b3 more');
  });

  it('rejects at once by those who are ahead, and not by those behind', async () => {
    const { call, pass, limiter } = await gateway('1/s');
    await limiter.tryConsume('k');
    for (let index = 0; index < 20; index++) call('flood', { group: 'flood' });
    await pass(0);
    const waiters = [
      call('other', { group: 'other', maxWait: '3s' }),
      call('low', { priority: -1, maxWait: '15s' }),
      call('last', { group: 'flood', maxWait: '15s' }),
      call('high', { priority: 1, maxWait: '1s' }),
    ];
    await pass(0);
    expect(waiters.map(({ state }) => state)).toEqual(['pending', 'rejected', 'rejected', 'pending']);
    expect(await pass(3)).toBe('high flood other');
  });

  it('rejects a waiter as soon as later, more urgent calls make it too late', async () => {
    const { call, pass, limiter } = await gateway('1/s');
    await limiter.tryConsume('k');
    const waiter = call('patient', { maxWait: '3s' });
    for (const state of ['pending', 'pending', 'rejected']) {
      call('urgent', { priority: 1 });
      await pass(0);
      expect(waiter.state).toBe(state);
    }
    expect(waiter.error.decision).toMatchObject({ reason: 'limited', retryAfterMs: 4000 });
  });

  it('waits for all of several limits, and spends nothing until then', async () => {
    const { callAs, pass, tenants, used } = await gateway('10/s', '1/3s');
    callAs('a1', 'a');
    const second = callAs('a2', 'a');
    expect(await pass(0)).toBe('a1');
    expect(await used()).toEqual([1]);
    expect(await pass(2)).toBe('a1');
    expect(await pass(1)).toBe('a1 a2');
    expect(second.value.limits).toMatchObject([{ limiter: 'tenants', used: 1 }, { used: 1 }]);
    await second.value.refund();
    expect([await used(), (await tenants.peek('a')).remaining]).toEqual([[0], 1]);
  });

  it('lets a tenant that is over its own limit hold up nobody', async () => {
    const { call, callAs, pass } = await gateway('2/s', '2/hour');
    for (const name of ['a1', 'a2', 'a3', 'a4', 'b1']) callAs(name, name[0]);
    call('plain');
    expect(await pass(1)).toBe('a1 a2 b1 plain');
  });

  it('does not let small calls starve a large one at a shared key', async () => {
    const { call, callAs, pass } = await gateway('10/2s');
    callAs('first', 'a', { cost: 5 });
    callAs('large', 'b', { cost: 9 });
    callAs('small', 'c');
    await pass(1);
    call('plain');
    expect(await pass(0)).toBe('first');
    expect(await pass(1)).toBe('first large small');
  });

  it('holds no turn at a key that has not refused', async () => {
    const { callAs, pass, tenants, limiter } = await gateway('1/s');
    await limiter.tryConsume('k');
    callAs('waiting', 'a');
    await pass(0);
    expect((await tenants.acquire('a', { maxWait: 0 })).allowed).toBe(true);
    expect(await pass(1)).toBe('waiting');
  });

  it('shares a key between tenants in turn, though one floods it', async () => {
    const { callAs, pass, limiter } = await gateway('3/s');
    await limiter.tryConsume('k', { cost: 3 });
    for (let index = 0; index < 30; index++) callAs('f', 'f', { group: 'f' });
    for (const name of 'aabb') callAs(name, name, { group: name });
    expect(await pass(3)).toBe('f a b f a b f f f');
  });

  it('ends a wait on several limits at maxWait, on an abort, or if it can never fit', async () => {
    const { callAs, pass, tenants, used } = await gateway(concurrency({ limit: 1 }), '2/hour');
    await tenants.tryConsume('spent', { cost: 2 });
    const holder = callAs('holder', 'a');
    const controller = new AbortController();
    const waiters = [
      callAs('late', 'b', { maxWait: '1s' }),
      callAs('aborted', 'b', { signal: controller.signal }),
      callAs('huge', 'b', { cost: 3 }),
      callAs('spent', 'spent', { maxWait: '1m' }),
      callAs('patient', 'b'),
    ];
    await pass(1);
    controller.abort('gone');
    await holder.value.release();
    expect(await pass(0)).toBe('holder patient');
    expect(waiters.map(({ error }) => error?.decision?.reason ?? error)).toEqual([
      ...['limited', 'gone', 'too-large', 'limited', undefined],
    ]);
    expect([await used(), (await tenants.peek('b')).remaining]).toEqual([[1], 1]);
  });
}
