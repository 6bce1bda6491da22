import { addressKey, concurrency, fixedWindow, slidingLog, tryConsumeAll } from 'headgate';
import { expect, it } from 'vitest';
import { collect, keysNamed, labelsOf } from '../support/listing.js';

const perMinute = (limit) => fixedWindow({ limit, per: '1m' });

export function listingTests({ setup }) {
  it('inspects usage, a block and stored limits, and spends nothing', async () => {
    const { limiter, at } = await setup({ limits: perMinute(5), blockFor: '1h' });
    const status = { limiter: 'test', name: '1m', perMs: 60_000 };
    expect(await limiter.inspect(7)).toEqual({
      key: '7',
      label: '7',
      limits: [{ ...status, limit: 5, used: 0, remaining: 5, retryAfterMs: 0, resetAfterMs: 0 }],
      blockedForMs: 0,
      strikes: 0,
      storedLimits: undefined,
      storedLimitsForMs: undefined,
    });
    await limiter.tryConsume(7, { cost: 5 });
    // A call would start a block here.
    for (const _ of [1, 2]) expect(await limiter.inspect(7)).toMatchObject({ blockedForMs: 0, limits: [{ used: 5 }] });

    await Promise.all([limiter.block(7, '10s'), limiter.setLimits(7, perMinute(8), { ttl: '30s' })]);
    at(4000);
    expect(await limiter.inspect(7)).toMatchObject({
      limits: [{ ...status, limit: 8, used: 5, remaining: 0, retryAfterMs: 6000, resetAfterMs: 56_000 }],
      blockedForMs: 6000,
      storedLimits: { '1m': perMinute(8) },
      storedLimitsForMs: 26_000,
    });
    await Promise.all([limiter.block(7, Infinity), limiter.setLimits(7, 'unlimited')]);
    const endless = await limiter.inspect(7);
    expect(endless).toMatchObject({ limits: [], blockedForMs: Infinity, storedLimitsForMs: Infinity });
    expect(endless.storedLimits).toEqual({});
    expect(await collect(limiter.list())).toEqual([endless]);
  });

  it('lists keys by their state, for as long as it lasts, and announces nothing', async () => {
    const { limiter, at } = await setup({ limits: perMinute(2) });
    await Promise.all([
      limiter.tryConsume('light'),
      limiter.tryConsume('spent', { cost: 2 }),
      limiter.block('blocked', '2m'),
      limiter.setLimits('raised', perMinute(9), { ttl: '3m' }),
      limiter.tryConsume('raised', { cost: 2 }),
      limiter.setLimits('shut', perMinute(0)),
      limiter.peek('only seen'),
      limiter.tryConsume('reset'),
      limiter.reset('reset'),
      (await limiter.tryAcquire('refunded')).refund(),
    ]);
    const events = [];
    limiter.on('decision', (decision) => events.push(decision));
    const states = () =>
      Promise.all(
        [undefined, 'blocked', 'limited', 'custom'].map(async (state) => `${await labelsOf(limiter, { state })}`),
      );
    expect(await states()).toEqual(['blocked,light,raised,shut,spent', 'blocked', 'blocked,shut,spent', 'raised,shut']);
    at(60_000);
    expect(await states()).toEqual(['blocked,raised,shut', 'blocked', 'blocked,shut', 'raised,shut']);
    at(180_000);
    expect(await states()).toEqual(['shut', '', 'shut', 'shut']);
    await limiter.inspect('shut');
    expect(events).toEqual([]);
  });

  it("shows usage under a tier's limits or the given ones, and lists keys that have it under others", async () => {
    const tiers = {
      free: perMinute(1),
      pro: perMinute(5),
      batch: [slidingLog({ limit: 3, per: '1h' }), concurrency({ limit: 1 })],
    };
    const { limiter } = await setup({ tiers });
    await limiter.tryConsume('ann', { tier: 'pro' });
    const permit = await limiter.tryAcquire('job', { tier: 'batch' });
    expect((await limiter.inspect('ann', { tier: 'pro' })).limits).toMatchObject([{ used: 1, remaining: 4 }]);
    expect((await limiter.inspect('ann', { limits: perMinute(3) })).limits).toMatchObject([{ remaining: 2 }]);
    const limited = (tier) => labelsOf(limiter, { state: 'limited', tier });
    expect(await Promise.all(['free', 'pro', 'batch'].map(limited))).toEqual([['ann'], [], ['job']]);
    expect(await labelsOf(limiter, { limits: 'unlimited' })).toEqual(['ann', 'job']);
    await permit.release();
  });

  it('lists blocked and custom keys with no tier, on a limiter that has only tiers', async () => {
    const { limiter } = await setup({ tiers: { free: perMinute(1) } });
    await Promise.all([limiter.block('ann', '1m'), limiter.setLimits('bob', perMinute(3))]);
    expect(await collect(limiter.list({ state: 'blocked' }))).toMatchObject([{ key: 'ann', limits: [] }]);
    expect(await collect(limiter.list({ state: 'custom' }))).toMatchObject([{ key: 'bob', limits: [{ limit: 3 }] }]);
    for (const asking of [() => collect(limiter.list({ state: 'limited' })), () => limiter.inspect('ann')]) {
      await expect(asking()).rejects.toThrow('Pass tier');
    }
  });

  it('tells stored limits from the same ones given with the call', async () => {
    const { limiter } = await setup({ limits: '5/min' });
    await Promise.all([limiter.setLimits('ann', '5/min'), limiter.tryConsume('bob')]);
    expect(await labelsOf(limiter, { state: 'custom', limits: '5/min' })).toEqual(['ann']);
    expect((await limiter.inspect('ann', { limits: '5/min' })).storedLimits).toEqual(await limiter.getLimits('ann'));
  });

  it('gives keys that work in any method', async () => {
    const { limiter } = await setup({ limits: perMinute(100) });
    const [v4, v6] = [addressKey('192.0.2.1'), addressKey('2001:db8::1')];
    const plain = [
      'a b',
      '%20',
      '12',
      'true',
      '\ufeffé😀',
      '\0\n',
      '"',
      '#shadow:a',
      `#${'a'.repeat(40)}`,
      '@x',
      '[',
      '}{*',
    ];
    const readable = [
      ...plain.map((key) => [key, key]),
      [v4, '192.0.2.1'],
      [addressKey('2001:db8::1', { ipv6Subnet: 128 }), '2001:db8::1/128'],
      [['ann@example.com', v6], 'ann@example.com, 2001:db8::/56'],
      [['",@1]\\', '2'], '",@1]\\, 2'],
    ];
    // A shared store holds only digests of the last two.
    const keys = [...readable.map(([key]) => key), 'x'.repeat(200), '\ud800'];
    await Promise.all(keys.map((key, index) => limiter.tryConsume(key, { cost: index + 1 })));
    const listed = (await collect(limiter.list())).sort((a, b) => a.limits[0].used - b.limits[0].used);
    expect(listed.map(({ limits }) => limits[0].used)).toEqual(keys.map((_, index) => index + 1));
    expect(listed.slice(0, -2).map(({ key, label }) => [key, label])).toEqual(readable);

    await Promise.all(listed.map(({ key }) => limiter.tryConsume(key)));
    await Promise.all(listed.map(({ key }) => limiter.block(key, '1s')));
    expect(await Promise.all(keys.map((key) => limiter.inspect(key)))).toMatchObject(
      keys.map((key, index) => ({ key, blockedForMs: 1000, limits: [{ used: index + 2 }] })),
    );
  });

  it("lists no other limiter's keys, and no record that a shadow entry has apart", async () => {
    const { limiterOf } = await setup({ limits: '9/min' });
    const names = ['a', 'ab', 'a:b', 'a*', '[a]', '?', 'a\\'];
    const limiters = names.map((name) => limiterOf({ name, limits: '9/min' }));
    await Promise.all(limiters.map((limiter, index) => limiter.tryConsume(`}:a:${index}`)));
    const shadow = limiterOf({ name: 'a', limits: '9/min', shadow: true });
    await tryConsumeAll([limiters[0], shadow].map((limiter) => ({ limiter, key: '}:a:0' })));
    expect(await Promise.all(limiters.map((limiter) => labelsOf(limiter)))).toEqual(
      names.map((_, index) => [`}:a:${index}`]),
    );
  });

  it('lists each lasting key once, while others come and go', async () => {
    const { limiter } = await setup({ limits: perMinute(9) });
    const keys = keysNamed('old', 140);
    await Promise.all(keys.map((key) => limiter.tryConsume(key)));
    const labels = [];
    for await (const { key, label } of limiter.list()) {
      if (labels.push(label) % 20 !== 0) continue;
      await Promise.all([limiter.reset(key), limiter.tryConsume(key), limiter.tryConsume(`new${labels.length}`)]);
    }
    expect(labels.filter((label) => label.startsWith('old')).sort()).toEqual(keys);
    expect(new Set(labels).size).toBe(labels.length);
  });
}
