import { concurrency, slidingWindow } from 'headgate';
import { expect, it } from 'vitest';
import { DAY, watch } from './kit.js';

const exceeded = (decision) => ({ code: 'LIMIT_EXCEEDED', decision: { allowed: false, ...decision } });

export function waitingTests({ setup }) {
  it('sleeps until the reported time', async () => {
    const { limiter, at, quiet } = await setup({ limits: '1/s' });
    expect(await limiter.acquire('k')).toMatchObject({ allowed: true, granted: 1 });
    const waiter = watch(limiter.acquire('k'));
    await quiet();
    at(999);
    await quiet();
    expect(waiter.state).toBe('pending');
    at(1000);
    expect((await waiter.done).value).toMatchObject({ allowed: true, remaining: 0, resetAfterMs: 1000 });
  });

  it('serves waiters in order of arrival', async () => {
    const { limiter, at, quiet } = await setup({ limits: '1/10s' });
    const served = [];
    const waiters = [];
    for (let index = 0; index < 5; index++) {
      at(index * 1000);
      waiters.push(limiter.acquire('k').then(() => served.push(index)));
      await quiet();
    }
    for (let index = 1; index < 5; index++) {
      at(index * 10_000);
      await waiters[index];
      await quiet();
      expect(served).toEqual([0, 1, 2, 3, 4].slice(0, index + 1));
    }
  });

  it('does not let a cheap waiter pass a costly one', async () => {
    const { limiter, at, quiet, used } = await setup({ limits: '5/s' });
    await limiter.tryConsume('k', { cost: 3 });
    const waiters = [4, 1].map((cost) => watch(limiter.acquire('k', { cost })));
    await quiet();
    expect(waiters.map(({ state }) => state)).toEqual(['pending', 'pending']);
    expect(await used()).toEqual([3]);
    at(1000);
    await Promise.all(waiters.map(({ done }) => done));
    expect(waiters.map(({ value }) => value.remaining)).toEqual([1, 0]);
  });

  it('gives the turns of aborted waiters to the next', async () => {
    const { limiter, at, quiet } = await setup({ limits: '1/s' });
    await limiter.tryConsume('k');
    const controller = new AbortController();
    const aborted = Array.from({ length: 10 }, () => watch(limiter.acquire('k', { signal: controller.signal })));
    const last = limiter.acquire('k');
    await quiet();
    controller.abort('no longer needed');
    for (const { done } of aborted) expect((await done).error).toBe('no longer needed');
    await quiet();
    at(1000);
    expect((await last).allowed).toBe(true);
  });

  it('spends nothing for a waiter aborted while the store decides', async () => {
    const { limiter, quiet, used } = await setup({ limits: ['5/s', concurrency({ limit: 1 })] });
    const controller = new AbortController();
    const waiter = watch(limiter.acquire('k', { signal: controller.signal }));
    controller.abort();
    const { state, value } = await waiter.done;
    // A store that answers at once may have granted the permit before the abort.
    if (state === 'resolved') await value.refund();
    await quiet();
    expect(await used()).toEqual([0, 0]);
  });

  it('rejects at once when the wait is known to pass maxWait', async () => {
    const { limiter, at, quiet, used } = await setup({ limits: '1/32s' });
    await limiter.tryConsume('k');
    await expect(limiter.acquire('k', { maxWait: '30s' })).rejects.toMatchObject(exceeded({ retryAfterMs: 32_000 }));
    expect(await used()).toEqual([1]);
    const patient = limiter.acquire('k', { maxWait: '32s' });
    await quiet();
    at(32_000);
    expect((await patient).allowed).toBe(true);
  });

  it.each([
    ['text', () => '1/10s'],
    ['objects', () => slidingWindow({ limit: 1, per: '10s' })],
    ['both', (index) => (index % 2 ? '1/10s' : { per: 10_000, limit: 1, algorithm: 'slidingWindow' })],
  ])('counts the waiters ahead under equal limits given as %s', async (_, limitsOf) => {
    const { limiter, quiet } = await setup({ limits: '100/s' });
    const controller = new AbortController();
    const waiters = Array.from({ length: 6 }, (_, index) =>
      watch(limiter.acquire('k', { limits: limitsOf(index), maxWait: '20s', signal: controller.signal })),
    );
    await quiet();
    await quiet();
    expect(waiters.map(({ state }) => state).join()).toBe('resolved,pending,pending,rejected,rejected,rejected');
    controller.abort();
  });

  it('rejects a cost that can never fit, and serves those behind it', async () => {
    const { limiter } = await setup({ limits: '5/s' });
    const [huge, small] = [6, 1].map((cost) => watch(limiter.acquire('k', { cost })));
    expect((await huge.done).error).toMatchObject(exceeded({ reason: 'too-large' }));
    expect((await small.done).value.remaining).toBe(4);
  });

  it('sleeps through a wait longer than 2^31 ms', async () => {
    const { limiter, at, quiet } = await setup({ limits: '1/60d' });
    await limiter.tryConsume('k');
    const waiter = watch(limiter.acquire('k'));
    await quiet();
    at(60 * DAY - 1);
    await quiet();
    expect(waiter.state).toBe('pending');
    at(60 * DAY);
    expect((await waiter.done).state).toBe('resolved');
  });

  it('waits through a block, and causes none', async () => {
    const { limiter, at, quiet } = await setup({ limits: '1/s', blockFor: '1h' });
    await limiter.block('k', '5s');
    const [first, second] = [watch(limiter.acquire('k')), watch(limiter.acquire('k'))];
    await quiet();
    expect(first.state).toBe('pending');
    at(5000);
    await first.done;
    await quiet();
    at(6000);
    expect((await second.done).state).toBe('resolved');
  });

  it.each([
    ['a release', concurrency({ limit: 1 }), (permit) => permit.release()],
    ['a refund', '1/hour', (permit) => permit.refund()],
    ['a lower settle', '1/hour', (permit) => permit.settle(0)],
  ])('wakes early on %s', async (_, limits, giveBack) => {
    const { limiter, quiet } = await setup({ limits });
    const permit = await limiter.tryAcquire('k');
    const waiter = watch(limiter.acquire('k'));
    await quiet();
    expect(waiter.state).toBe('pending');
    await giveBack(permit);
    expect((await waiter.done).state).toBe('resolved');
  });

  it('asks again when the stored limits that refused it end', async () => {
    const { limiter, at, quiet } = await setup({ limits: '100/s' });
    await limiter.setLimits('k', '1/day', { ttl: '1s' });
    await limiter.tryConsume('k');
    const waiter = watch(limiter.acquire('k', { maxWait: '5s' }));
    await quiet();
    expect(waiter.state).toBe('pending');
    at(1000);
    expect((await waiter.done).state).toBe('resolved');
  });

  it('runs work within a concurrency limit, and releases when it ends or throws', async () => {
    const { limiter, used } = await setup({ limits: [concurrency({ limit: 2 }), '100/min'] });
    let running = 0;
    let most = 0;
    let markFull;
    const full = new Promise((resolve) => {
      markFull = resolve;
    });
    const results = await Promise.allSettled(
      Array.from({ length: 6 }, (_, index) =>
        limiter.run('k', async () => {
          most = Math.max(most, ++running);
          if (running === 2) markFull();
          await full;
          await limiter.peek('k');
          running--;
          if (index === 1) throw 'failed';
          return index;
        }),
      ),
    );
    expect(results.map(({ value, reason }) => value ?? reason)).toEqual([0, 'failed', 2, 3, 4, 5]);
    expect(most).toBe(2);
    expect(await used()).toEqual([0, 6]);
  });
}
