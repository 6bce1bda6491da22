import { fixedWindow, slidingLog, slidingWindow, tokenBucket } from 'headgate';
import { expect, it } from 'vitest';
import { atOnce, EACH_RATE } from './kit.js';

const bucket = tokenBucket({ capacity: 10, refill: 10, per: '1s' });

export function permitTests({ setup }) {
  it.each(EACH_RATE)('%s: settles down, settles up and refunds', async (_, rate) => {
    const { limiter, used } = await setup({ limits: rate(10, '1m') });
    const [first, second, third] = await atOnce(3, () => limiter.tryAcquire('k', { cost: 3 }));
    expect(third).toMatchObject({ allowed: true, granted: 3, remaining: 1 });
    await second.settle(1);
    expect(await used()).toEqual([7]);
    await third.settle(5);
    expect(await used()).toEqual([9]);
    await first.refund();
    expect(await used()).toEqual([6]);
  });

  it.each(EACH_RATE)('%s: a refund after the charge has passed gives nothing to later charges', async (_, rate) => {
    const { limiter, at, used } = await setup({ limits: rate(2, '1s') });
    const [first, second] = await atOnce(2, () => limiter.tryAcquire('k'));
    at(1000);
    await first.refund();
    expect(await limiter.tryConsume('k', { cost: 2 })).toMatchObject({ allowed: true, remaining: 0 });
    await second.refund();
    expect(await used()).toEqual([2]);
  });

  it.each(EACH_RATE)('%s: a refund gives nothing after a reset, even in the same millisecond', async (_, rate) => {
    const { limiter, used } = await setup({ limits: rate(5, '1m') });
    const permit = await limiter.tryAcquire('k', { cost: 3 });
    await limiter.reset('k');
    await limiter.tryConsume('k', { cost: 3 });
    await permit.refund();
    expect(await used()).toEqual([3]);
  });

  it.each(EACH_RATE)('%s: later calls wait until a debt is paid', async (name, rate) => {
    const { limiter, at } = await setup({ limits: rate(1000, '1m') });
    await (await limiter.tryAcquire('k', { cost: 100 })).settle(1500);
    const waitMs = name === 'tokenBucket' || name === 'gcra' ? 30_060 : 60_000;
    expect(await limiter.tryConsume('k')).toMatchObject({
      reason: 'limited',
      remaining: 0,
      retryAfterMs: waitMs,
      limits: [{ used: 1500 }],
    });
    expect((await limiter.tryConsume('k', { cost: 0 })).allowed).toBe(false);
    at(waitMs);
    expect((await limiter.tryConsume('k')).allowed).toBe(true);
  });

  it('carries the debt of a fixed window into the windows that follow', async () => {
    const { limiter, at, used } = await setup({ limits: fixedWindow({ limit: 10, per: '1s' }) });
    await (await limiter.tryAcquire('k')).settle(25);
    expect(await limiter.peek('k')).toMatchObject({ retryAfterMs: 2000, resetAfterMs: 3000 });
    at(1000);
    expect(await used()).toEqual([15]);
    at(2000);
    expect(await limiter.tryConsume('k', { cost: 5 })).toMatchObject({ allowed: true, remaining: 0 });
    at(3000);
    expect(await used()).toEqual([0]);
  });

  it.each(EACH_RATE)('%s: charges the extra of a late settle now', async (_, rate) => {
    const { limiter, at, used } = await setup({ limits: rate(10, '1s') });
    const permit = await limiter.tryAcquire('k', { cost: 2 });
    at(5000);
    await permit.settle(6);
    expect(await used()).toEqual([4]);
  });

  it('refunds to a bucket that has not been full since, up to its capacity', async () => {
    const { limiter, at } = await setup({ limits: bucket });
    const permit = await limiter.tryAcquire('k', { cost: 10 });
    at(500);
    await permit.refund();
    expect(await limiter.tryConsume('k', { cost: 10 })).toMatchObject({ remaining: 0, resetAfterMs: 1000 });
  });

  it('refunds nothing to a bucket that was full and then drained again', async () => {
    const { limiter, at, used } = await setup({ limits: bucket });
    const permit = await limiter.tryAcquire('k', { cost: 10 });
    at(1000);
    await limiter.tryConsume('k', { cost: 10 });
    await permit.refund();
    expect(await used()).toEqual([10]);
  });

  it.each([
    ['window', slidingWindow({ limit: 10, per: '1s', precision: 100 })],
    ['log', slidingLog({ limit: 10, per: '1s' })],
  ])('takes a refund out of the part of a sliding %s that was charged', async (_, limits) => {
    const { limiter, at } = await setup({ limits });
    const permits = [];
    for (const ms of [0, 200, 400, 600]) {
      at(ms);
      permits.push(await limiter.tryAcquire('k', { cost: 2 }));
    }
    await permits[1].refund();
    await permits[3].refund();
    expect(await limiter.peek('k', { cost: 9 })).toMatchObject({ remaining: 6, retryAfterMs: 800, resetAfterMs: 800 });
    at(1200);
    expect((await limiter.peek('k')).remaining).toBe(8);
  });

  it('refunds to a slice for as long as a later charge keeps it alive', async () => {
    const { limiter, at, used } = await setup({ limits: slidingWindow({ limit: 10, per: '1s', precision: 100 }) });
    const permit = await limiter.tryAcquire('k', { cost: 4 });
    at(90);
    await limiter.tryConsume('k');
    at(1050);
    await permit.refund();
    expect(await used()).toEqual([1]);
  });

  it.each([
    ['window', slidingWindow({ limit: 2, per: '1s', precision: 30 })],
    ['log', slidingLog({ limit: 2, per: '1s' })],
  ])('refunds nothing for a slice that has left, once only the newest slice remains: %s', async (_, limits) => {
    const { limiter, at, used } = await setup({ limits });
    const permits = [];
    for (const ms of [0, 833, 1000]) {
      at(ms);
      permits.push(await limiter.tryAcquire('k'));
    }
    await permits[2].refund();
    await permits[0].refund();
    expect(await used()).toEqual([1]);
    await permits[1].refund();
    expect(await used()).toEqual([0]);
  });

  it('refunds to the newest slice after all older ones have left', async () => {
    const { limiter, at, used } = await setup({ limits: slidingWindow({ limit: 9, per: '1s', precision: 500 }) });
    at(100);
    await limiter.tryConsume('k');
    at(1000);
    const permit = await limiter.tryAcquire('k', { cost: 2 });
    at(1100);
    await limiter.tryConsume('k', { cost: 4 });
    await permit.refund();
    expect(await used()).toEqual([4]);
  });

  it('starts a first-call window afresh once all is refunded', async () => {
    const { limiter, at } = await setup({ limits: fixedWindow({ limit: 5, per: '1s', align: 'first-call' }) });
    await (await limiter.tryAcquire('k')).refund();
    at(600);
    expect((await limiter.tryConsume('k')).resetAfterMs).toBe(1000);
  });

  it('counts only the first settle or refund, before or after a release', async () => {
    const { limiter, used } = await setup({ limits: '20/min' });
    const [first, second] = await atOnce(3, () => limiter.tryAcquire('k', { cost: 4 }));
    await Promise.all([first.refund(), first.refund(), first.settle(9)]);
    expect(await used()).toEqual([8]);
    await second.release();
    expect(await used()).toEqual([8]);
    await second.settle(1);
    await second.refund();
    expect(await used()).toEqual([5]);
  });

  it('does nothing with a refused permit, or one that a shadow limiter would have refused', async () => {
    const { limiter, limiterOf, used } = await setup({ limits: '5/min' });
    await limiter.tryConsume('k', { cost: 4 });
    for (const each of [limiter, limiterOf({ limits: '5/min', shadow: true })]) {
      const [first, second, third] = await atOnce(3, () => each.tryAcquire('k', { cost: 2 }));
      await Promise.all([first.refund(), second.settle(5), third.release()]);
      expect(await used()).toEqual([4]);
    }
  });

  it('settles by name, and limits left out keep their charge', async () => {
    const { limiter, used } = await setup({ limits: { requests: '10/min', tokens: '1000/min' } });
    const permit = await limiter.tryAcquire('k', { cost: { requests: 2, tokens: 500 } });
    for (const cost of [120, { token: 120 }, { tokens: -1 }]) {
      await expect(permit.settle(cost)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
    }
    await permit.settle({ tokens: 120 });
    expect(await used()).toEqual([2, 120]);
  });

  it('settles a permit that cost 0', async () => {
    const { limiter, used } = await setup({ limits: '10/min' });
    await (await limiter.tryAcquire('k', { cost: 0 })).settle(7);
    expect(await used()).toEqual([7]);
  });

  it('refunds what a partial call was granted, not what it asked for', async () => {
    const { limiter, used } = await setup({ limits: fixedWindow({ limit: 10, per: '1m' }) });
    await limiter.tryConsume('k', { cost: 7 });
    await (await limiter.tryAcquire('k', { cost: 9, partial: true })).refund();
    expect(await used()).toEqual([7]);
  });

  it('refunds to the limits that were charged, though the stored limits have changed', async () => {
    const { limiter, used } = await setup({ limits: '10/min' });
    await limiter.tryConsume('k', { cost: 5 });
    await limiter.setLimits('k', '10/hour');
    const permit = await limiter.tryAcquire('k', { cost: 3 });
    await limiter.clearLimits('k');
    await permit.refund();
    expect(await used('k', { limits: ['10/min', '10/hour'] })).toEqual([5, 0]);
  });

  it('caps debt at 2 * 10^15', async () => {
    const { limiter, used } = await setup({
      limits: [slidingWindow({ limit: 1e14, per: '1m' }), fixedWindow({ limit: 1e14, per: '1h' })],
    });
    const permits = await atOnce(25, () => limiter.tryAcquire('k'));
    await Promise.all(permits.map((permit) => permit.settle(1e14)));
    expect(await used()).toEqual([2e15, 2e15]);
  });
}
