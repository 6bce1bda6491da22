import { fixedWindow, tokenBucket } from 'headgate';
import { expect, it } from 'vitest';
import { atOnce, EACH_RATE } from './kit.js';

const MODEL_API = { requests: '3/min', tokens: tokenBucket({ capacity: 1000, refill: 1000, per: '1m' }) };

export function costTests({ setup, timeline }) {
  it('charges by name, and 1 to the limits left out', () =>
    timeline(MODEL_API, [
      [0, { cost: { tokens: 900 } }, { allowed: true, granted: 1, limits: [{ used: 1 }, { used: 900 }] }],
      [0, { cost: { tokens: 200 } }, { granted: 0, retryAfterMs: 6000, limits: [{ used: 1 }, { used: 900 }] }],
      [0, { cost: { tokens: 1001 } }, { reason: 'too-large', limit: 1000 }],
      [0, { cost: { requests: 0, tokens: 10 } }, { granted: 1, limits: [{ used: 1 }, { used: 910 }] }],
      [0, { cost: {} }, { granted: 1, limits: [{ used: 2 }, { used: 911 }] }],
    ]));

  it('binds by the least left relative to its cost', () =>
    timeline(MODEL_API, [
      [0, { cost: { tokens: 400 } }, { limit: 1000, remaining: 600 }],
      [0, { cost: { tokens: 10 } }, { limit: 3, remaining: 1 }],
    ]));

  it('accepts the name of a limit in another tier, and charges nothing for it', () =>
    timeline('5/min', [[0, { cost: { tokens: 900 } }, { allowed: true, remaining: 4 }]], {
      tiers: { pro: MODEL_API },
    }));

  it('passes a cost of 0 on an exhausted key', () =>
    timeline('1/s', [
      [0, 0, { allowed: true, granted: 0, remaining: 1, resetAfterMs: 0 }],
      [0, 1, { allowed: true }],
      [10, 0, { allowed: true, granted: 0, remaining: 0, resetAfterMs: 990 }],
    ]));

  it('grants the part of a cost that every limit has left', () =>
    timeline(
      ['5/s', fixedWindow({ limit: 7, per: '1m' })],
      [
        [0, { cost: 100, partial: true }, { allowed: true, granted: 5, limits: [{ used: 5 }, { used: 5 }] }],
        [400, { cost: 3, partial: true }, { allowed: false, reason: 'limited', granted: 0, retryAfterMs: 600 }],
        [1000, { cost: 1, partial: true }, { granted: 1 }],
        [1000, { cost: 3, partial: true }, { granted: 1, limits: [{ used: 2 }, { used: 7 }] }],
      ],
    ));

  it('makes a refused partial call wait for one unit', () =>
    timeline(tokenBucket({ capacity: 10, refill: 1, per: '1s' }), [
      [0, 10, { allowed: true }],
      [0, { cost: 8, partial: true }, { retryAfterMs: 1000 }],
    ]));

  it('keeps the order of mixed costs made in one turn', async () => {
    const { limiter } = await setup({ limits: '10/min' });
    const calls = [{ cost: 4 }, { cost: 4 }, { cost: 4 }, { cost: 1 }, { cost: 4, partial: true }, { cost: 1 }];
    const decisions = await Promise.all(calls.map((call) => limiter.tryConsume('k', call)));
    expect(decisions.map(({ granted }) => granted)).toEqual([4, 4, 0, 1, 1, 0]);
    expect(decisions.map(({ remaining }) => remaining)).toEqual([6, 2, 2, 1, 0, 0]);
  });

  it('shares out partial calls made in one turn', async () => {
    const { limiter } = await setup({ limits: '10/min' });
    const decisions = await atOnce(4, () => limiter.tryConsume('k', { cost: 4, partial: true }));
    expect(decisions.map(({ granted }) => granted)).toEqual([4, 4, 2, 0]);
  });

  it('rejects a bad cost and leaves usage alone', async () => {
    const { limiter, used } = await setup({ limits: MODEL_API });
    await limiter.tryConsume('k');
    for (const cost of [-1, Number.NaN, 1.5, Infinity, 1e14 + 1, '1', { tokens: -1 }, { token: 1 }]) {
      await expect(limiter.tryConsume('k', { cost })).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
    }
    expect(await used()).toEqual([1, 1]);
  });

  it.each(EACH_RATE)('%s: peek says what would happen and what is left now', async (_, rate) => {
    const { limiter } = await setup({ limits: rate(4, '1s') });
    expect(await limiter.peek('k')).toMatchObject({ allowed: true, granted: 0, remaining: 4, resetAfterMs: 0 });
    await limiter.tryConsume('k', { cost: 3 });
    expect(await limiter.peek('k')).toMatchObject({ allowed: true, granted: 0, remaining: 1 });
    expect(await limiter.peek('k', { cost: 2 })).toMatchObject({ allowed: false, reason: 'limited', remaining: 1 });
    expect(await limiter.tryConsume('k')).toMatchObject({ allowed: true, remaining: 0 });
  });
}
