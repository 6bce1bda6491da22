import { slidingLog, tryAcquireAll, tryConsumeAll } from 'headgate';
import { expect, it } from 'vitest';
import { atOnce, countAllowed, EACH_RATE } from './kit.js';

export function jointTests({ setup, isCluster }) {
  async function teamAndRoute(teamOptions, routeOptions) {
    const context = await setup({ name: 'team', limits: '10/min', ...teamOptions });
    const team = context.limiter;
    const route = context.limiterOf({ name: 'route', limits: '3/min', ...routeOptions });
    const entries = [
      { limiter: team, key: 'acme' },
      { limiter: route, key: '/export' },
    ];
    return { ...context, team, route, entries };
  }

  it('charges neither limiter when one refuses', async () => {
    const { team, entries } = await teamAndRoute();
    const decisions = [];
    for (let call = 0; call < 5; call++) decisions.push(await tryConsumeAll(entries));
    expect(decisions.map(({ allowed }) => allowed)).toEqual([true, true, true, false, false]);
    expect(decisions[4]).toMatchObject({ reason: 'limited', limit: 3, remaining: 0, retryAfterMs: 60_000 });
    expect(decisions[4].limits).toMatchObject([
      { limiter: 'team', used: 3, remaining: 7 },
      { limiter: 'route', used: 3, remaining: 0 },
    ]);
    expect((await team.peek('acme')).remaining).toBe(7);
  });

  it('is exact for joint calls made in one turn, narrowest first', async () => {
    const { team, entries } = await teamAndRoute();
    expect(countAllowed(await atOnce(40, () => tryConsumeAll(entries.toReversed())))).toBe(3);
    expect((await team.peek('acme')).remaining).toBe(7);
  });

  it.each(EACH_RATE)('%s: a refusal by the last of 20 keys leaves the others untouched', async (_, rate) => {
    const { limiter } = await setup({ limits: rate(2, '1m') });
    await limiter.block('key19', '5s');
    const entries = Array.from({ length: 20 }, (_, index) => ({ limiter, key: `key${index}` }));
    expect(await tryConsumeAll(entries)).toMatchObject({ reason: 'blocked', retryAfterMs: 5000, remaining: 0 });
    const after = await atOnce(19, (index) => limiter.peek(`key${index}`));
    expect(after).toMatchObject(Array(19).fill({ remaining: 2, resetAfterMs: 0 }));
  });

  it('decides over 100 entries', async () => {
    const { limiter } = await setup({ limits: '100/min' });
    const entries = Array.from({ length: 100 }, (_, index) => ({ limiter, key: index, cost: index + 1 }));
    const decision = await tryConsumeAll(entries);
    expect(decision).toMatchObject({ allowed: true, granted: 1, remaining: 0 });
    expect(decision.limits.map(({ used }) => used)).toEqual(entries.map(({ cost }) => cost));
  });

  it('reports the longest wait and the gravest reason among the entries reached', async () => {
    const { team, route, entries } = await teamAndRoute({ limits: '1/s' }, { limits: '1/min' });
    await tryConsumeAll(entries);
    const limited = await tryConsumeAll(entries);
    // On Cluster the second entry is reached only if it shares the first one's shard.
    const reachedBoth = !isCluster || limited.limits.length === 2;
    expect(limited.retryAfterMs).toBe(reachedBoth ? 60_000 : 1000);
    await route.block('/export', '1h');
    expect((await tryConsumeAll(entries)).reason).toBe(reachedBoth ? 'blocked' : 'limited');
    expect((await tryConsumeAll([{ limiter: team, key: 'acme', cost: 2 }, entries[1]])).reason).toBe('too-large');
  });

  it('adds the costs of repeated entries', async () => {
    const { limiter, limiterOf } = await setup({ limits: '10/min' });
    const twin = limiterOf({ limits: '10/min' });
    const twice = (first, second) =>
      tryConsumeAll([
        { limiter, key: 7, cost: first },
        { limiter: twin, key: '7', cost: second },
      ]);
    expect(await twice(6, 6)).toMatchObject({ reason: 'too-large', remaining: 10 });
    expect(await twice(2, 4)).toMatchObject({ allowed: true, granted: 2, remaining: 4, limits: [{ used: 6 }] });
    expect(await twice(3, 2)).toMatchObject({ reason: 'limited', remaining: 4 });
  });

  it('holds repeated entries to the limits of each', async () => {
    const { limiter } = await setup({ limits: '10/min' });
    const both = (limits, cost) =>
      tryConsumeAll([
        { limiter, key: 'k', cost },
        { limiter, key: 'k', cost, limits },
      ]);
    expect(await both('5/hour', 2)).toMatchObject({ allowed: true, limits: [{ used: 2 }, { used: 2 }] });
    expect(await both('3/min', 1)).toMatchObject({ allowed: false, limit: 3 });
  });

  it("applies each entry's own tier, limits, label and stored limits", async () => {
    const { limiter } = await setup({ limits: '1/min', tiers: { pro: slidingLog({ limit: 5, per: '1m' }) } });
    await limiter.setLimits('c', '9/min');
    const decision = await tryConsumeAll([
      { limiter, key: 'a', tier: 'pro', label: 'upload' },
      { limiter, key: 'b', limits: '7/min' },
      { limiter, key: 'c' },
    ]);
    expect(decision.limits.map(({ limit }) => limit)).toEqual([5, 7, 9]);
    expect(await limiter.history('a', { tier: 'pro' })).toMatchObject([{ label: 'upload' }]);
  });

  it('blocks only the entry whose own limits refused', async () => {
    const { team, route, entries } = await teamAndRoute({ blockFor: '1h' }, { limits: '1/min', blockFor: '2h' });
    await tryConsumeAll(entries);
    expect(await tryConsumeAll(entries)).toMatchObject({ reason: 'limited', retryAfterMs: 7_200_000 });
    expect((await team.peek('acme')).allowed).toBe(true);
    expect((await route.peek('/export')).reason).toBe('blocked');
  });

  it('never lets a shadow entry refuse or bind the rest', async () => {
    const { team, route, entries } = await teamAndRoute({}, { limits: '1/min', shadow: true });
    await tryConsumeAll(entries);
    expect(await tryConsumeAll(entries.toReversed())).toMatchObject({ allowed: true, limit: 10, remaining: 8 });
    expect((await team.peek('acme')).remaining).toBe(8);
    expect((await route.peek('/export')).limits[0].used).toBe(1);
  });

  it('reports what the rest have left when a shadow entry before them is blocked', async () => {
    const { route, entries } = await teamAndRoute({}, { limits: 'unlimited', shadow: true });
    await route.block('/export', '1m');
    expect(await tryConsumeAll(entries.toReversed())).toMatchObject({ allowed: true, limit: 10, remaining: 9 });
  });

  it('does not charge a shadow entry when another refuses', async () => {
    const { team, route, entries } = await teamAndRoute({}, { shadow: true });
    await team.block('acme', '1s');
    expect((await tryConsumeAll(entries.toReversed())).allowed).toBe(false);
    expect((await route.peek('/export')).remaining).toBe(3);
  });

  it.each([
    ['a higher limit', { limits: '20/min' }, 0],
    ['the same limit', { limits: '10/min' }, 0],
    ['a lower limit and a block', { limits: '4/min', blockFor: '1h' }, 6],
  ])('keeps a shadow entry with %s out of the count of an enforcing one of its name', async (_, options, refusals) => {
    const { limiter, limiterOf, used } = await setup({ limits: '10/min' });
    const shadow = limiterOf({ ...options, shadow: true });
    const reasons = [];
    shadow.on('decision', (_, { reason }) => reasons.push(reason));
    const entries = [shadow, limiter].map((each) => ({ limiter: each, key: 'k' }));
    let passed = 0;
    for (let call = 0; call < 10; call++) passed += (await tryConsumeAll(entries)).allowed;
    expect([passed, await used()]).toEqual([10, [10]]);
    expect(reasons.filter(Boolean)).toHaveLength(refusals);
    expect((await tryConsumeAll(entries)).allowed).toBe(false);

    await limiter.reset('k');
    const permit = await tryAcquireAll(entries);
    expect(permit.limits.map((status) => status.used)).toEqual([1, 1]);
    await permit.settle(3);
    expect(await used()).toEqual([3]);
  });

  it('charges stored limits once for a shadow entry and an enforcing one of its name', async () => {
    const { limiter, limiterOf, used } = await setup({ limits: '10/min' });
    await limiter.setLimits('k', '50/day');
    const shadow = limiterOf({ limits: '20/hour', shadow: true });
    await tryConsumeAll([shadow, limiter].map((each) => ({ limiter: each, key: 'k' })));
    expect(await used()).toEqual([1]);
  });

  it('settles and refunds every entry of a joint permit', async () => {
    const { team, route, entries } = await teamAndRoute();
    const left = async () => [(await team.peek('acme')).remaining, (await route.peek('/export')).remaining];
    await (await tryAcquireAll(entries)).refund();
    expect(await left()).toEqual([10, 3]);
    await (await tryAcquireAll(entries)).settle(2);
    expect(await left()).toEqual([8, 1]);
  });
}
