import { getEventListeners } from 'node:events';
import { acquireAll, concurrency, createLimiter, gcra, memoryStore, tokenBucket } from 'headgate';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { DAY, nextTurn, watch } from '../suite/kit.js';
import { expectError, rejectionOf, setup } from './support.js';

const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

async function statesOf(waiters) {
  await nextTurn();
  return waiters.map(({ state }) => state);
}

describe('acquire', () => {
  it('serves 10,000 waiters in order, as many at a time as fit', async () => {
    const { limiter, clock } = setup({ limits: '2500/s' });
    const served = [];
    const waiters = many(10_000, (index) => limiter.acquire('k').then(() => served.push([index, clock.now()])));
    for (let second = 1; second <= 4; second++) {
      await waiters[second * 2500 - 1];
      await nextTurn();
      clock.advance('1s');
    }
    expect(served).toEqual(many(10_000, (index) => [index, Math.floor(index / 2500) * 1000]));
  });

  it('queues each key apart, and every spelling of a key together', async () => {
    const { limiter } = setup({ limits: '2/s' });
    await limiter.tryConsume(7);
    const waiters = [limiter.acquire(7, { cost: 2 }), limiter.acquire('7'), limiter.acquire(8)].map(watch);
    expect(await statesOf(waiters)).toEqual(['pending', 'pending', 'resolved']);
  });

  it('does not let a newcomer pass a waiter whose time has just come', async () => {
    const { limiter, clock } = setup({ limits: '1/s' });
    await limiter.tryConsume('k');
    const first = watch(limiter.acquire('k'));
    await nextTurn();
    clock.advance('1s');
    expect(await statesOf([first, watch(limiter.acquire('k'))])).toEqual(['resolved', 'pending']);
  });

  it('resolves a partial call with what there is', async () => {
    const { limiter, clock } = setup({ limits: tokenBucket({ capacity: 5, refill: 1, per: '1s' }) });
    const [first, second] = many(2, () => limiter.acquire('k', { cost: 9, partial: true }));
    expect((await first).granted).toBe(5);
    await nextTurn();
    clock.advance('2s');
    expect((await second).granted).toBe(2);
  });

  it('never waits in shadow', async () => {
    const { limiter } = setup({ limits: '1/s', shadow: true });
    const permits = await Promise.all([1, 1, 5].map((cost) => limiter.acquire('k', { cost, maxWait: 0 })));
    expect(permits.map(({ reason }) => reason)).toEqual([undefined, 'limited', 'too-large']);
  });

  it.each([
    ['reset', (limiter) => limiter.reset('k')],
    ['setLimits', (limiter) => limiter.setLimits('k', '5/hour')],
  ])('wakes on a local %s', async (_, change) => {
    const { limiter } = setup({ limits: '1/hour' });
    await limiter.tryConsume('k');
    const waiter = watch(limiter.acquire('k'));
    await nextTurn();
    await change(limiter);
    expect(await statesOf([waiter])).toEqual(['resolved']);
  });

  it('waits through an endless block until it is lifted', async () => {
    const { limiter } = setup({ limits: '1/s' });
    await limiter.block('k', Infinity);
    const [patient, hurried] = [limiter.acquire('k'), limiter.acquire('k', { maxWait: '1d' })].map(watch);
    expect(await statesOf([patient, hurried])).toEqual(['pending', 'rejected']);
    await limiter.unblock('k');
    expect(await statesOf([patient])).toEqual(['resolved']);
  });

  it('polls for a place that another limiter of the same name holds', async () => {
    const options = { name: 'jobs', limits: concurrency({ limit: 1 }) };
    const { limiter, store, clock } = setup(options);
    const permit = await createLimiter({ ...options, store }).tryAcquire('k');
    const waiter = watch(limiter.acquire('k'));
    expect(await statesOf([waiter])).toEqual(['pending']);
    await permit.release();
    clock.advance('1s');
    expect(await statesOf([waiter])).toEqual(['resolved']);
  });

  it('rejects a waiter that finds a million ahead of it', async () => {
    const { limiter } = setup({ limits: '1/day' });
    await limiter.tryConsume('k');
    for (let index = 1; index < 1e6; index++) limiter.acquire('k');
    const [last, extra] = many(2, () => watch(limiter.acquire('k')));
    expect(await statesOf([last, extra])).toEqual(['pending', 'rejected']);
    expect(extra.error).toMatchObject({ code: 'LIMIT_EXCEEDED', decision: { allowed: false } });
  });
});

describe('acquireAll', () => {
  it('waits for no shadow entry, tells each limiter its own reason, and blocks nothing', async () => {
    const { limiter, clock, store } = setup({ name: 'real', limits: '1/s', blockFor: '1h' });
    const shadow = createLimiter({ name: 'trial', limits: '1/hour', shadow: true, store });
    const heard = [];
    for (const each of [shadow, limiter]) each.on('decision', (_, { reason }) => heard.push(`${each.name} ${reason}`));
    const entries = [shadow, limiter].map((each) => ({ limiter: each, key: 'k' }));
    const waiters = many(2, () => watch(acquireAll(entries)));
    expect(await statesOf(waiters)).toEqual(['resolved', 'pending']);
    clock.advance('1s');
    expect(await statesOf(waiters)).toEqual(['resolved', 'resolved']);
    expect(heard).toEqual(['real undefined', 'trial undefined', 'real undefined', 'trial limited']);
  });

  it("names the limiter that refused, and shows a waiter nothing of another tenant's usage", async () => {
    const { limiter, store } = setup({ name: 'provider', limits: '1/min' });
    const tenants = createLimiter({ name: 'tenants', limits: '5/min', store });
    const callAs = (key, options) =>
      acquireAll(
        [
          { limiter: tenants, key },
          { limiter, key: 'all' },
        ],
        options,
      );
    await callAs('a');
    watch(callAs('a'));
    const error = await rejectionOf(() => callAs('b', { maxWait: '1s' }));
    expectError(error, 'LIMIT_EXCEEDED', /^Limiter 'provider' gave no permit/);
    expect(error.decision.limits).toMatchObject([{ limiter: 'provider' }]);
  });

  it('sums the entries on one key', async () => {
    const { limiter } = setup({ limits: '5/s' });
    const entries = [2, 2].map((cost) => ({ limiter, key: 'k', cost }));
    expect(await statesOf(many(2, () => watch(acquireAll(entries))))).toEqual(['resolved', 'pending']);
  });

  it('moves a backlog between two keys that refuse by turns, in order', async () => {
    const { limiter, clock, store } = setup({ name: 'provider', limits: '300/2s' });
    const tenants = createLimiter({ name: 'tenants', limits: '200/s', store });
    const served = [];
    const entries = [tenants, limiter].map((each) => ({ limiter: each, key: 'k' }));
    const waiters = many(3000, (index) => acquireAll(entries).then(() => served.push(index)));
    for (let second = 0; second < 19; second++) clock.advance('1s');
    await Promise.all(waiters);
    expect(served).toEqual([...waiters.keys()]);
  });

  it.each([
    [{ priority: 'high' }, /priority must be a number/],
    [{ priority: Number.NaN }, /priority must be a number/],
    [{ group: null }, /group must be text or a number/],
    [{ group: { id: 1 } }, /group must be text or a number/],
    [{ headroom: 0.2 }, /acquireAll has no option 'headroom'/],
    [null, /acquireAll takes an object/],
  ])('rejects the options %o, and spends nothing', async (options, message) => {
    const { limiter } = setup({ limits: '1/s' });
    expectError(await rejectionOf(() => acquireAll([{ limiter, key: 'k' }], options)), 'INVALID_ARGUMENT', message);
    expect((await limiter.peek('k')).remaining).toBe(1);
  });

  it.each([1, 20, -0.1, Number.NaN, '0.2', null])('rejects a headroom of %o', async (headroom) => {
    const { limiter } = setup({ limits: '1/s' });
    expectError(await rejectionOf(() => limiter.acquire('k', { headroom })), 'INVALID_ARGUMENT', /headroom: 0.2/);
  });

  it('rejects a maxWait on clocks that disagree', async () => {
    const entries = [setup({ limits: '1/s' }).limiter, createLimiter({ limits: '1/s' })].map((limiter) => ({
      limiter,
      key: 'k',
    }));
    expectError(await rejectionOf(() => acquireAll(entries, { maxWait: '1s' })), 'INVALID_ARGUMENT', /one clock/);
    expect((await acquireAll(entries)).allowed).toBe(true);
  });
});

describe('maxWait', () => {
  it('of 0 passes all that fit now', async () => {
    const { limiter } = setup({ limits: '2/s' });
    const waiters = many(3, () => watch(limiter.acquire('k', { maxWait: 0 })));
    expect(await statesOf(waiters)).toEqual(['resolved', 'resolved', 'rejected']);
  });

  it.each([
    ['a sliding window', '1/10s'],
    ['a bucket', gcra({ limit: 1, per: '10s' })],
  ])('counts the waiters ahead on %s, and rejects none that would be in time', async (_, limits) => {
    const { limiter, clock } = setup({ limits });
    const waiters = many(5, () => watch(limiter.acquire('k', { maxWait: '20s' })));
    expect(await statesOf(waiters)).toEqual(['resolved', 'pending', 'pending', 'rejected', 'rejected']);
    expect(waiters[3].error).toMatchObject({ code: 'LIMIT_EXCEEDED', decision: { allowed: false, reason: 'limited' } });
    for (const index of [1, 2]) {
      clock.advance('10s');
      expect(await statesOf([waiters[index]])).toEqual(['resolved']);
    }
  });

  it('rejects a cost that can never fit without waiting its turn', async () => {
    const { limiter } = setup({ limits: '1/hour' });
    const waiters = [1, 1, 2].map((cost) => watch(limiter.acquire('k', { cost })));
    expect(await statesOf(waiters)).toEqual(['resolved', 'pending', 'rejected']);
    expect(waiters[2].error.decision.reason).toBe('too-large');
  });

  it('ends each wait for a place at its own time, wherever it stands in the queue', async () => {
    const { limiter, clock } = setup({ limits: concurrency({ limit: 1 }) });
    const permit = await limiter.acquire('k');
    const waiters = ['9s', 200, '5s'].map((maxWait) => watch(limiter.acquire('k', { maxWait })));
    await nextTurn();
    clock.set(199);
    expect(await statesOf(waiters)).toEqual(['pending', 'pending', 'pending']);
    clock.set(201);
    expect(await statesOf(waiters)).toEqual(['pending', 'rejected', 'pending']);
    clock.set(5001);
    expect(await statesOf(waiters)).toEqual(['pending', 'rejected', 'rejected']);
    await permit.release();
    expect(await statesOf(waiters)).toEqual(['resolved', 'rejected', 'rejected']);
  });

  it('says how long the call has waited, since the wait that is left may be short', async () => {
    const { limiter, clock } = setup({ limits: '1/s' });
    await limiter.tryConsume('k');
    expectError(await rejectionOf(() => limiter.acquire('k', { maxWait: 0 })), 'LIMIT_EXCEEDED', /1000 ms\)\.$/);
    const rejection = rejectionOf(() => limiter.acquire('k', { maxWait: 1500 }));
    await nextTurn();
    clock.advance(900);
    await limiter.block('k', 700);
    clock.advance(100);
    expectError(await rejection, 'LIMIT_EXCEEDED', /try again in 600 ms\)\. The call has waited 1000 ms\.$/);
  });

  it('rejects on waking to a longer wait', async () => {
    const { limiter, clock } = setup({ limits: '1/s' });
    await limiter.tryConsume('k');
    const waiter = watch(limiter.acquire('k', { maxWait: '5s' }));
    await nextTurn();
    await limiter.block('k', '1m');
    clock.advance('1s');
    expect(await statesOf([waiter])).toEqual(['rejected']);
    expect(waiter.error.decision.reason).toBe('blocked');
  });
});

describe('signal', () => {
  it('spends nothing when already aborted', async () => {
    const { limiter } = setup({ limits: '1/s' });
    const work = vi.fn();
    await expect(limiter.run('k', work, { signal: AbortSignal.abort('gone') })).rejects.toBe('gone');
    expect(work).not.toHaveBeenCalled();
    expect((await limiter.peek('k')).remaining).toBe(1);
  });

  it('is shared by many waiters on many keys with one listener, which goes when they do', async () => {
    const { limiter, clock } = setup({ limits: '1/s' });
    const { signal } = new AbortController();
    const waiters = many(100, (index) => limiter.acquire(index % 50, { signal }));
    await nextTurn();
    expect(getEventListeners(signal, 'abort')).toHaveLength(1);
    clock.advance('1s');
    await Promise.all(waiters);
    expect(getEventListeners(signal, 'abort')).toEqual([]);
  });

  it('lets a cheaper waiter go at once when the one ahead aborts', async () => {
    const { limiter } = setup({ limits: '3/hour' });
    await limiter.tryConsume('k');
    const controller = new AbortController();
    const waiters = [limiter.acquire('k', { cost: 3, signal: controller.signal }), limiter.acquire('k')].map(watch);
    await nextTurn();
    controller.abort();
    expect(await statesOf(waiters)).toEqual(['rejected', 'resolved']);
    expect(waiters[0].error).toBe(controller.signal.reason);
  });

  it('leaves a granted permit alone', async () => {
    const { limiter } = setup({ limits: concurrency({ limit: 1 }) });
    const controller = new AbortController();
    await limiter.acquire('k', { signal: controller.signal });
    controller.abort();
    await nextTurn();
    expect((await limiter.peek('k')).allowed).toBe(false);
  });
});

describe('run', () => {
  it('hands the work its permit, and keeps the charge when the work throws', async () => {
    const { limiter } = setup({ limits: ['10/s', concurrency({ limit: 1 })] });
    await limiter.run('k', (permit) => permit.settle(2), { cost: 5 });
    const failure = new Error('failed');
    const failing = () => {
      throw failure;
    };
    await expect(limiter.run('k', failing)).rejects.toBe(failure);
    expect((await limiter.peek('k')).limits).toMatchObject([{ used: 3 }, { used: 0 }]);
  });
});

describe('under fake timers', () => {
  afterEach(() => vi.useRealTimers());

  it('a limiter made before they were installed follows them', async () => {
    const limiter = createLimiter({ limits: '1/min' });
    vi.useFakeTimers();
    limiter.tryConsumeSync('k');
    vi.advanceTimersByTime(59_999);
    expect(limiter.tryConsumeSync('k').retryAfterMs).toBe(1);
    const waiter = watch(limiter.acquire('k'));
    await vi.advanceTimersByTimeAsync(1);
    expect(waiter.state).toBe('resolved');
  });

  it('a wait longer than 2^31 ms sets no timer that would fire at once', async () => {
    vi.useFakeTimers();
    const setTimer = vi.spyOn(globalThis, 'setTimeout');
    const limiter = createLimiter({ limits: '1/60d' });
    await limiter.tryConsume('k');
    const waiter = watch(limiter.acquire('k', { maxWait: '90d' }));
    await vi.advanceTimersByTimeAsync(1000);
    expect(setTimer.mock.calls.length).toBeLessThan(10);
    await vi.advanceTimersByTimeAsync(60 * DAY - 1001);
    expect(waiter.state).toBe('pending');
    await vi.advanceTimersByTimeAsync(1);
    expect(waiter.state).toBe('resolved');
    expect(setTimer.mock.calls.filter(([, ms]) => ms >= 2 ** 31)).toEqual([]);
    setTimer.mockRestore();
  });

  it('neither keys nor waiters have timers of their own', async () => {
    vi.useFakeTimers();
    const limiter = createLimiter({ limits: '1/s', store: memoryStore() });
    for (let key = 0; key < 1000; key++) limiter.tryConsumeSync(key);
    for (let index = 0; index < 1000; index++) watch(limiter.acquire(0, { maxWait: DAY + index }));
    await vi.advanceTimersByTimeAsync(10);
    expect(vi.getTimerCount()).toBeLessThanOrEqual(3);
  });
});
