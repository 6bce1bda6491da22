import { slidingLog } from 'headgate';
import { expect, it } from 'vitest';
import { atOnce, START } from './kit.js';

const log = (per, limit = 10) => slidingLog({ limit, per });
const costsOf = (entries) => entries.map(({ cost }) => cost);

export function historyTests({ setup }) {
  it('lists live charges, newest first, one for each call', async () => {
    const { limiter, at } = await setup({ limits: log('1s') });
    expect(await limiter.history('k')).toEqual([]);
    await limiter.tryConsume('k', { cost: 3, label: 'first' });
    at(400);
    await limiter.tryConsume('k', { cost: 8, label: 'refused' });
    await limiter.tryConsume('k', { cost: 0, label: 'free' });
    await limiter.tryConsume('k');
    await limiter.tryConsume('k', { cost: 50, partial: true, label: 'partial' });
    const newest = [
      { at: START + 400, cost: 6, label: 'partial' },
      { at: START + 400, cost: 1 },
    ];
    expect(await limiter.history('k')).toEqual([...newest, { at: START, cost: 3, label: 'first' }]);
    at(1000);
    expect(await limiter.history('k')).toEqual(newest);
    await limiter.reset('k');
    expect(await limiter.history('k')).toEqual([]);
  });

  it('keeps an entry for each of many like calls in one turn', async () => {
    const { limiter } = await setup({ limits: log('1s', 600) });
    await atOnce(310, () => limiter.tryConsume('k', { cost: 2 }));
    expect(await limiter.history('k')).toEqual(Array(300).fill({ at: START, cost: 2 }));
  });

  it('pages with max and offset, over live entries only', async () => {
    const { limiter } = await setup({ limits: log('1s', 100) });
    const permits = await atOnce(6, (index) => limiter.tryAcquire('k', { cost: index + 1 }));
    await permits[4].refund();
    expect(costsOf(await limiter.history('k', { max: 2 }))).toEqual([6, 4]);
    expect(costsOf(await limiter.history('k', { max: 2, offset: 2 }))).toEqual([3, 2]);
    expect(costsOf(await limiter.history('k', { offset: 4 }))).toEqual([1]);
    expect(await limiter.history('k', { offset: 5 })).toEqual([]);
  });

  it('returns a label as it was given', async () => {
    const labels = ['12', 'null', '{"a":1}', '"', '\\', 'a\0b', '\r\n', 'é😀', '\ud800', '%41', '語'.repeat(1024)];
    const { limiter } = await setup({ limits: log('1s', 100) });
    await Promise.all(labels.map((label) => limiter.tryConsume('k', { label })));
    expect((await limiter.history('k')).map(({ label }) => label).reverse()).toEqual(labels);
  });

  it('reads the longest of several logs', async () => {
    const { limiter, at } = await setup({ limits: [log('1s'), log('1m'), log('10s'), '10/hour'] });
    await limiter.tryConsume('k');
    at(30_000);
    expect(await limiter.history('k')).toEqual([{ at: START, cost: 1 }]);
  });

  it('reads the log of a tier, of the call or of stored limits', async () => {
    const { limiter } = await setup({ limits: '10/s', tiers: { audited: log('1m') } });
    await limiter.tryConsume('k', { tier: 'audited', cost: 2 });
    await limiter.tryConsume('k', { limits: log('1h'), cost: 3 });
    await expect(limiter.history('k')).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
    expect(costsOf(await limiter.history('k', { tier: 'audited' }))).toEqual([2]);
    expect(costsOf(await limiter.history('k', { limits: log('1h') }))).toEqual([3]);
    await limiter.setLimits('k', log('1h'));
    expect(costsOf(await limiter.history('k'))).toEqual([3]);
  });

  it('shows a lower settle in its entry, and a higher one as a new entry', async () => {
    const { limiter, at } = await setup({ limits: log('1s') });
    const [lower, higher] = await atOnce(2, () => limiter.tryAcquire('k', { cost: 4 }));
    at(300);
    await lower.settle(1);
    await higher.settle(9);
    expect(await limiter.history('k')).toMatchObject([
      { at: START + 300, cost: 5 },
      { at: START, cost: 4 },
      { at: START, cost: 1 },
    ]);
  });
}
