import { expect, it } from 'vitest';
import { atOnce, DAY } from './kit.js';

const blocked = (retryAfterMs) => ({ allowed: false, reason: 'blocked', granted: 0, remaining: 0, retryAfterMs });

export function blockTests({ setup, timeline }) {
  it('refuses a blocked key in every tier until the block ends', async () => {
    const { limiter, at } = await setup({ limits: '5/s', tiers: { internal: 'unlimited' } });
    await limiter.block('k', '10s');
    at(1000);
    expect(await limiter.tryConsume('k')).toMatchObject({
      ...blocked(9000),
      limits: [{ used: 0, remaining: 0, retryAfterMs: 9000 }],
    });
    expect(await limiter.tryConsume('k', { cost: 0 })).toMatchObject(blocked(9000));
    expect(await limiter.tryConsume('k', { tier: 'internal' })).toMatchObject(blocked(9000));
    expect(await limiter.tryConsume('k', { cost: 6 })).toMatchObject({ reason: 'too-large', retryAfterMs: Infinity });
    expect((await limiter.tryConsume('other')).allowed).toBe(true);
    at(10_000);
    expect(await limiter.tryConsume('k')).toMatchObject({ allowed: true, remaining: 4 });
  });

  it("reports a limit's wait when it outlasts the block", async () => {
    const { limiter } = await setup({ limits: '1/min' });
    await limiter.tryConsume('k');
    await limiter.block('k', '1s');
    expect(await limiter.tryConsume('k')).toMatchObject(blocked(60_000));
  });

  it('lengthens a block but never cuts it', async () => {
    const { limiter } = await setup({ limits: '5/s' });
    await limiter.block('k', '10s');
    await limiter.block('k', '1s');
    expect(await limiter.peek('k')).toMatchObject(blocked(10_000));
    await limiter.block('k', '20s');
    expect(await limiter.peek('k')).toMatchObject(blocked(20_000));
  });

  it('holds an endless block until it is lifted', async () => {
    const { limiter, at } = await setup({ limits: '5/s' });
    await limiter.block('k', Infinity);
    await limiter.block('k', '1s');
    at(3650 * DAY);
    expect(await limiter.tryConsume('k')).toMatchObject(blocked(Infinity));
    await limiter.unblock('k');
    expect((await limiter.tryConsume('k')).allowed).toBe(true);
  });

  it('keeps usage on unblock, and drops both on reset', async () => {
    const { limiter } = await setup({ limits: '5/s' });
    await limiter.tryConsume('k', { cost: 2 });
    await limiter.block('k', '1h');
    await limiter.unblock('k');
    expect((await limiter.peek('k')).remaining).toBe(3);
    await limiter.block('k', '1h');
    await limiter.reset('k');
    expect((await limiter.peek('k')).remaining).toBe(5);
  });

  it('blocks on a limited refusal, and calls during the block do not extend it', () =>
    timeline(
      '2/s',
      [
        [0, 3, { reason: 'too-large' }],
        [0, 2, { allowed: true }],
        [100, 1, { reason: 'limited', retryAfterMs: 10_000 }],
        [200, 1, blocked(9900)],
        [10_099, 1, blocked(1)],
        [10_100, 1, { allowed: true }],
      ],
      { blockFor: '10s' },
    ));

  it("waits for the longer of blockFor and the limit's own wait", () =>
    timeline(
      '1/min',
      [
        [0, 1, { allowed: true }],
        [0, 1, { reason: 'limited', retryAfterMs: 60_000 }],
      ],
      { blockFor: '1s' },
    ));

  it('blocks from the first refusal among calls made in one turn', async () => {
    const { limiter } = await setup({ limits: '2/s', blockFor: '10s' });
    const decisions = await atOnce(4, () => limiter.tryConsume('k'));
    expect(decisions.map(({ reason }) => reason)).toEqual([undefined, undefined, 'limited', 'blocked']);
  });

  it('never blocks for a peek', async () => {
    const { limiter, at } = await setup({ limits: '1/s', blockFor: '10s' });
    await limiter.tryConsume('k');
    expect(await limiter.peek('k')).toMatchObject({ reason: 'limited', retryAfterMs: 1000 });
    at(1000);
    expect((await limiter.tryConsume('k')).allowed).toBe(true);
  });

  it('lifts a blockFor block when an earlier permit is refunded, but not when it is settled', async () => {
    const { limiter } = await setup({ limits: '2/min', blockFor: '1h' });
    const [first, second] = await atOnce(3, () => limiter.tryAcquire('k'));
    await first.settle(0);
    expect(await limiter.peek('k')).toMatchObject(blocked(3_600_000));
    await second.refund();
    expect(await limiter.peek('k')).toMatchObject({ allowed: true, remaining: 2 });
  });

  it('never lifts a block made by block() on a refund', async () => {
    const { limiter } = await setup({ limits: '1/min', blockFor: '1h' });
    const [permit] = await atOnce(2, () => limiter.tryAcquire('k'));
    await limiter.block('k', '2h');
    await permit.refund();
    expect(await limiter.peek('k')).toMatchObject(blocked(7_200_000));
  });

  it('keeps a short block made by block() when a refund lifts a longer blockFor block', async () => {
    const { limiter } = await setup({ limits: '1/min', blockFor: '1h' });
    const [permit] = await atOnce(2, () => limiter.tryAcquire('k'));
    await limiter.block('k', '10m');
    await permit.refund();
    expect(await limiter.peek('k')).toMatchObject(blocked(600_000));
  });

  it('counts and reports in shadow, but refuses nothing', () =>
    timeline(
      '2/s',
      [
        [0, 2, { allowed: true, granted: 2, remaining: 0 }],
        [500, 1, { allowed: true, reason: 'limited', granted: 0, retryAfterMs: 0, limits: [{ used: 2 }] }],
        [500, 3, { allowed: true, reason: 'too-large', retryAfterMs: 0 }],
        [1000, 1, { allowed: true, granted: 1, remaining: 1 }],
      ],
      { shadow: true },
    ));

  it('lets a blocked key through in shadow', async () => {
    const { limiter } = await setup({ limits: '2/s', shadow: true });
    await limiter.block('k', '1h');
    expect(await limiter.tryConsume('k')).toMatchObject({ allowed: true, reason: 'blocked', retryAfterMs: 0 });
  });
}
