// The answers at and past each bound. test/bounds/ counts the work and the memory that they take.
import { concurrency, fixedWindow, gcra, slidingLog, tokenBucket, tryConsumeAll } from 'headgate';
import { expect, it } from 'vitest';
import { atOnce, countAllowed, DAY, START } from './kit.js';

const bucket = tokenBucket({ capacity: 10, refill: 10, per: '1s' });
const BUCKETS = [
  ['tokenBucket', bucket],
  ['stepped bucket', tokenBucket({ capacity: 10, refill: 1, per: 100, stepped: true })],
  ['gcra', gcra({ limit: 10, per: '1s' })],
];

export function boundTests({ setup }) {
  it('takes back only the last second of permits that were saved up for 30 s', async () => {
    const { limiter, at } = await setup({ limits: bucket });
    await limiter.tryConsume('k', { cost: 10 });
    const permits = await atOnce(300, (index) => {
      at(100 * (index + 1));
      return limiter.tryAcquire('k');
    });
    expect(countAllowed(permits)).toBe(300);
    const spent = await atOnce(300, (index) => Promise.all([permits[index].refund(), limiter.tryConsume('k')]));
    expect(spent.flatMap(([, { allowed }], index) => (allowed ? [index] : []))).toEqual(
      Array.from({ length: 10 }, (_, index) => 290 + index),
    );
  });

  it.each(BUCKETS)('%s: a charge returns nothing once it is as old as the bucket takes to fill', async (_, limits) => {
    const { limiter, at, used } = await setup({ limits });
    const [early, late] = await atOnce(2, () => limiter.tryAcquire('k', { cost: 2 }));
    await limiter.tryConsume('k', { cost: 6 });
    at(900);
    await limiter.tryConsume('k', { cost: 9 });
    at(999);
    await early.refund();
    expect(await used()).toEqual([8]);
    at(1000);
    await late.refund();
    expect(await used()).toEqual([7]);
  });

  it.each(BUCKETS)('%s: charges from before a late refund return one capacity between them', async (_, limits) => {
    const { limiter, at } = await setup({ limits });
    const first = await limiter.tryAcquire('k', { cost: 10 });
    at(900);
    const second = await limiter.tryAcquire('k', { cost: 9 });
    at(950);
    const grantedAfter = async (permit) => {
      await permit.refund();
      return (await limiter.tryConsume('k', { cost: 10, partial: true })).granted;
    };
    expect([await grantedAfter(second), await grantedAfter(first)]).toEqual([9, 1]);
  });

  it('holds just its limit of many places, through several leases', async () => {
    const { limiter, clock, quiet, used } = await setup({ limits: concurrency({ limit: 150, lease: '3s' }) });
    const permits = [];
    for (let second = 0; second < 5; second++) {
      permits.push(...(await atOnce(50, () => limiter.tryAcquire('k'))));
      clock.advance('1s');
      await quiet();
    }
    expect([countAllowed(permits), await used()]).toEqual([150, [150]]);
    await Promise.all(permits.slice(10).map((permit) => permit.release()));
    expect(await used()).toEqual([10]);
    await Promise.all(permits.map((permit) => permit.release()));
  });

  // Redis keeps entries in blocks of 16, and deletes a block of a long series once all of it is refunded.
  it('keeps the rest of a log when a long run of permits is refunded, oldest first', async () => {
    const limits = slidingLog({ limit: 1000, per: DAY });
    const { limiter, at, used } = await setup({ limits });
    await limiter.setLimits('k', { own: limits });
    await limiter.tryConsume('k', { cost: 7 });
    const permits = await atOnce(287, (index) => {
      at(index + 1);
      return limiter.tryAcquire('k');
    });
    await Promise.all(permits.slice(0, -1).map((permit) => permit.refund()));
    expect(await limiter.peek('k', { cost: 1000 })).toMatchObject({ remaining: 992, retryAfterMs: DAY });
    await permits.at(-1).refund();
    expect(await limiter.peek('k', { cost: 1000 })).toMatchObject({ remaining: 993, retryAfterMs: DAY - 287 });
    expect(await limiter.getLimits('k')).toHaveProperty('own');
    at(DAY);
    expect(await used()).toEqual([0]);
  });

  it('reads the last page of a long log, and changes plan once it has expired', async () => {
    const { limiter, at } = await setup({ limits: slidingLog({ limit: 1100, per: DAY }) });
    await atOnce(3, (index) => limiter.tryConsume('k', { label: `call ${index}` }));
    at(1);
    expect(countAllowed(await atOnce(1098, () => limiter.tryConsume('k')))).toBe(1097);
    expect(await limiter.history('k', { offset: 1096 })).toEqual([
      { at: START + 1, cost: 1 },
      ...[2, 1, 0].map((index) => ({ at: START, cost: 1, label: `call ${index}` })),
    ]);
    at(DAY + 1);
    expect((await limiter.tryConsume('k', { limits: '5/s' })).remaining).toBe(4);
    expect((await limiter.tryConsume('k')).remaining).toBe(1099);
    expect(await limiter.history('k')).toEqual([{ at: START + DAY + 1, cost: 1 }]);
  });

  it('refuses to start a limit on a key that has 256 others in use, and loses nothing', async () => {
    const { limiter, at, used } = await setup({ limits: '5/s' });
    const windowOf = (index) => fixedWindow({ limit: 5, per: 1000 + index, align: 'first-call' });
    const optionsOf = (index) => ({ limits: windowOf(index) });
    for (let first = 0; first < 256; first += 64) {
      const limits = Array.from({ length: 64 }, (_, index) => windowOf(first + index));
      await limiter.tryConsume('k', { limits });
    }
    const tooMany = { code: 'INVALID_ARGUMENT', message: expect.stringContaining('usage under 256 other limits') };
    await expect(limiter.tryConsume('k', optionsOf(256))).rejects.toMatchObject(tooMany);
    await expect(limiter.acquire('k', optionsOf(256))).rejects.toMatchObject(tooMany);
    await expect(tryConsumeAll(['other', 'k'].map((key) => ({ limiter, key })))).rejects.toMatchObject(tooMany);
    expect(await used('other')).toEqual([0]);

    // A read starts nothing, and a limit that is in use goes on.
    expect(await limiter.peek('k', optionsOf(256))).toMatchObject({ allowed: true, remaining: 5 });
    expect((await limiter.tryConsume('k', optionsOf(255))).remaining).toBe(3);
    at(1000);
    expect((await limiter.tryConsume('k', optionsOf(256))).remaining).toBe(4);
  });
}
