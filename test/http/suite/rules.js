import { randomUUID } from 'node:crypto';
import { addressKey, createLimiter } from 'headgate';
import { redisStore } from 'headgate/redis';
import { createClient } from 'redis';
import { expect, test, vi } from 'vitest';
import { rateLimitFields, times } from '../support/client.js';

export function rules({ start, header }) {
  const user = (name) => ({ 'x-user': name });

  test('counts by key, and by address when there is none', async () => {
    const app = await start({ limits: '1/hour', key: async (request) => header('x-user')(request) });
    expect(await app.statuses([user('a'), user('b'), user('a'), {}, user('')])).toEqual([200, 200, 429, 200, 429]);
    // No key can spend an address's count, or the other way round.
    expect(await app.statuses([user('127.0.0.1'), user('@127.0.0.1')])).toEqual([200, 200]);
  });

  test('takes 0 as a key, and null as none', async () => {
    const app = await start({ limits: '1/hour', key: (request) => (header('x-user')(request) ? 0 : null) });
    expect(await app.statuses([user('a'), {}, user('b'), {}])).toEqual([200, 200, 429, 429]);
  });

  test('shares usage and blocks with the limiter that it is given', async () => {
    const limiter = createLimiter({ limits: '5/hour' });
    const app = await start({ limiter, cost: 2 });
    await app.get();
    expect((await limiter.peek(addressKey('127.0.0.1'))).remaining).toBe(3);
    await limiter.block(addressKey('127.0.0.1'), '1h');
    expect((await app.get()).status).toBe(429);
  });

  test('leaves the permit on the request', async () => {
    const app = await start({ limits: '5/hour', cost: 2 });
    await app.get();
    expect(app.permits[0]).toMatchObject({ allowed: true, granted: 2, limit: 5, remaining: 3 });
  });

  test('takes a cost from a function, and a refusal spends nothing', async () => {
    const app = await start({ limits: '10/hour', cost: async (request) => Number(header('x-cost')(request)) });
    expect(await app.statuses([8, 5, 2, 1].map((cost) => ({ 'x-cost': cost })))).toEqual([200, 429, 200, 429]);
  });

  test('takes a cost by name', async () => {
    const app = await start({ limits: { calls: '5/hour', tokens: '100/hour' }, cost: { tokens: 60 } });
    expect(await app.statuses(times(2))).toEqual([200, 429]);
  });

  test('sheds the requests that must leave headroom first', async () => {
    const isBatch = header('x-batch');
    const app = await start({ limits: '4/hour', headroom: async (...args) => (isBatch(...args) ? 0.5 : undefined) });
    const statuses = await app.statuses([...times(3, { 'x-batch': 'yes' }), {}, {}, {}]);
    expect(statuses).toEqual([200, 200, 429, 200, 200, 429]);
  });

  test('applies the tier that a function names', async () => {
    const tiers = { pro: '3/hour', internal: 'unlimited' };
    const app = await start({ limits: '1/hour', tiers, tier: header('x-tier') });
    expect(await app.statuses([{}, {}, ...times(3, { 'x-tier': 'pro' })])).toEqual([200, 429, 200, 200, 429]);
    const internal = await app.get({ 'x-tier': 'internal' });
    expect([internal.status, rateLimitFields(internal)]).toEqual([200, {}]);
    expect((await app.get({ 'x-tier': 'gold' })).status).toBe(500);
  });

  test('takes limits from a function, and fails when it finds none', async () => {
    const plans = { a: '1/hour', b: '2/hour' };
    const key = header('x-user');
    const app = await start({ key, limits: async (request) => plans[key(request)] });
    expect(await app.statuses([...'aabbbc'].map(user))).toEqual([200, 429, 200, 200, 429, 500]);
    expect(app.errors).toMatchObject([{ code: 'INVALID_ARGUMENT', message: expect.stringContaining("'unlimited'") }]);
  });

  test("falls back on a limiter's own limits", async () => {
    const app = await start({ limiter: createLimiter({ limits: '1/hour' }), limits: header('x-limits') });
    expect(await app.statuses([{}, {}, ...times(2, { 'x-limits': '2/hour' })])).toEqual([200, 429, 200, 429]);
  });

  test('lets a skipped request by uncounted', async () => {
    const app = await start({ limits: '1/hour', skip: async (request) => header('x-user')(request) === 'admin' });
    expect(rateLimitFields(await app.get(user('admin')))).toEqual({});
    expect(app.permits).toEqual([undefined]);
    expect(await app.statuses([{}, {}, user('admin')])).toEqual([200, 429, 200]);
  });

  test('decides rules as one', async () => {
    const team = createLimiter({ limits: '10/hour' });
    const app = await start({
      rules: [
        { limiter: team, key: () => 'team' },
        { limits: '3/hour', key: header('x-user') },
      ],
    });
    expect(await app.statuses([...'aaaaab'].map(user))).toEqual([200, 200, 200, 429, 429, 200]);
    expect((await team.peek('team')).remaining).toBe(6);
  });

  test('skips one rule, or all of them', async () => {
    const is = (name) => (request) => header('x-user')(request) === name;
    const app = await start({
      skip: is('admin'),
      rules: [{ limits: '1/hour', skip: is('pro') }, { limits: '2/hour' }],
    });
    expect(await app.statuses([{}, {}, user('pro'), user('pro'), user('admin')])).toEqual([200, 429, 200, 429, 200]);
  });

  test('serves what a shadow rule would refuse, and tells only the handler', async () => {
    const app = await start({ limits: '1/hour', shadow: true });
    for (const response of [await app.get(), await app.get()]) {
      expect([response.status, rateLimitFields(response)]).toEqual([200, {}]);
    }
    expect(app.permits.map(({ reason }) => reason)).toEqual([undefined, 'limited']);
  });

  test.each(['key', 'cost', 'tier', 'limits', 'skip', 'address'])('gives an error in %s to the app', async (option) => {
    const error = new Error('The database is down.');
    const fail = vi.fn().mockRejectedValueOnce(error);
    fail.mockImplementation(() => {
      throw error;
    });
    const app = await start({ limits: '9/hour', tiers: { pro: '9/hour' }, [option]: fail });
    expect(await app.statuses(times(2))).toEqual([500, 500]);
    expect([app.errors, app.permits]).toEqual([[error, error], []]);
  });

  test.each([undefined, 'route'])('does not serve a request whose function threw %s', async (thrown) => {
    const app = await start({ limits: '9/hour', key: () => Promise.reject(thrown) });
    expect([(await app.get()).status, app.permits]).toEqual([500, []]);
  });

  test.each([{ key: () => ({}) }, { cost: () => Number.NaN }])('fails on a bad result of %o', async (options) => {
    const app = await start({ limits: '9/hour', ...options });
    expect([(await app.get()).status, app.permits]).toEqual([500, []]);
    expect(app.errors).toMatchObject([{ code: 'INVALID_ARGUMENT' }]);
  });

  const tokens = { tokens: '9/hour' };
  const tiers = { pro: '9/hour' };
  const onRedis = () => createLimiter({ name: 'a', limits: '9/hour', store: redisStore({ client: createClient() }) });

  test.each([
    ['a cost that names no limit', { limits: tokens, cost: { token: 1 } }, /cost names 'token'/],
    ['the same, of a limiter', { limiter: createLimiter({ limits: tokens }), cost: { token: 1 } }, /'token'/],
    ['the same, in any tier', { tiers: { pro: tokens }, tier: () => 'pro', cost: { token: 1 } }, /'token'/],
    ['the same, in a rule', { rules: [{ limits: '9/hour' }, { limits: tokens, cost: { token: 1 } }] }, /'token'/],
    ['tiers and no tier', { tiers }, /tier.*'pro'/],
    ['the same, of a limiter', { limiter: createLimiter({ tiers }) }, /tier.*'pro'/],
    ['a tier that a limiter lacks', { limiter: createLimiter({ tiers }), tier: 'por' }, /'por'/],
    ['the same, whatever the limits', { limiter: createLimiter({ tiers }), tier: 'por', limits: () => '1/s' }, /'por'/],
    ['limiters on two stores', { rules: [{ limiter: onRedis() }, { limiter: onRedis() }] }, /share a store/],
    ['a limiter on Redis beside a rule in memory', { rules: [{ limiter: onRedis() }, { limits: tokens }] }, /a store/],
  ])('does not start with %s', async (_what, options, message) => {
    const refusal = { code: 'INVALID_CONFIG', message: expect.stringMatching(message) };
    await expect(start(options)).rejects.toMatchObject(refusal);
  });

  test.each([
    ['a cost for limits that a function gives', { limits: () => tokens, cost: { tokens: 2 } }],
    [
      'a cost for the limits beside a limiter',
      { limiter: createLimiter({ tiers }), limits: tokens, cost: { tokens: 2 } },
    ],
    ["a cost for another tier's limit", { tiers: { ...tiers, max: tokens }, tier: 'pro', cost: { tokens: 2 } }],
    ['tiers, and limits from a function', { tiers, limits: () => '9/hour' }],
    ['an unknown tier that has a default', { tiers, limits: '9/hour', tier: 'por', onUnknownTier: 'default' }],
    ['rules on two stores that never meet', { rules: [{ limiter: onRedis(), skip: () => true }, { limits: tokens }] }],
  ])('serves with %s', async (_what, options) => {
    const warn = vi.spyOn(console, 'warn');
    expect([(await (await start(options)).get()).status, warn.mock.calls]).toEqual([200, []]);
  });

  test('starts with a warning when skipped requests would get past a mistake', async () => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    // A name of its own, since each warning is given once in a process.
    const cost = { [randomUUID()]: 1 };
    const app = await start({ limits: tokens, cost, skip: (request) => header('x-user')(request) === 'admin' });
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/not skipped will fail: cost names/)]]);
    expect(await app.statuses([user('admin'), {}])).toEqual([200, 500]);
  });

  test("refuses another library's option at set-up", async () => {
    await expect(start({ windowMs: 60_000 })).rejects.toMatchObject({
      code: 'INVALID_CONFIG',
      message: expect.stringContaining('Write limits'),
    });
  });
}
