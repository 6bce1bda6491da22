import { concurrency, tokenBucket } from 'headgate';
import { parseDictionary, parseItem, parseList } from 'structured-headers';
import { expect, test } from 'vitest';
import { rateLimitFields, times } from '../support/client.js';
import { stoppedTime } from '../support/kit.js';

const items = (field) => parseList(field).map(([value, parameters]) => [value, Object.fromEntries(parameters)]);
const draft6 = ({ headers }) =>
  ['limit', 'remaining', 'reset'].map((name) => parseItem(headers[`ratelimit-${name}`])[0]);

export function headers({ start, header }) {
  const limits = { burst: '5/min', daily: '900/day' };
  const policies = [
    [5, { w: 60 }],
    [900, { w: 86_400 }],
  ];
  const first = async (options) => (await start({ limits, store: stoppedTime().store, ...options })).get();

  test('sends draft 6 by default', async () => {
    const response = await first({});
    expect(draft6(response)).toEqual([5, 4, 60]);
    expect(items(response.headers['ratelimit-policy'])).toEqual(policies);
    expect(Object.keys(rateLimitFields(response))).toHaveLength(4);
  });

  test('sends draft 7', async () => {
    const { ratelimit, 'ratelimit-policy': policy, ...others } = rateLimitFields(await first({ headers: 'draft-7' }));
    const state = Object.fromEntries([...parseDictionary(ratelimit)].map(([name, [value]]) => [name, value]));
    expect([state, items(policy), others]).toEqual([{ limit: 5, remaining: 4, reset: 60 }, policies, {}]);
  });

  test('sends draft 8', async () => {
    const response = await first({ headers: 'draft-8', limits: { ...limits, streams: concurrency({ limit: 9 }) } });
    const { ratelimit, 'ratelimit-policy': policy, ...others } = rateLimitFields(response);
    expect(items(ratelimit)).toEqual([
      ['burst', { r: 4, t: 60 }],
      ['daily', { r: 899, t: 86_400 }],
      ['streams', { r: 8, t: 30 }],
    ]);
    expect(items(policy)).toEqual([
      ['burst', { q: 5, w: 60 }],
      ['daily', { q: 900, w: 86_400 }],
      ['streams', { q: 9, qu: 'concurrent-requests' }],
    ]);
    expect(others).toEqual({});
  });

  test('sends legacy headers, whose reset is in epoch seconds', async () => {
    const before = Date.now() / 1000;
    const { 'x-ratelimit-reset': reset, ...others } = rateLimitFields(await first({ headers: 'legacy' }));
    expect(others).toEqual({ 'x-ratelimit-limit': '5', 'x-ratelimit-remaining': '4' });
    expect(reset).toMatch(/^\d+$/);
    expect(Number(reset)).toBeGreaterThanOrEqual(before + 60);
    expect(Number(reset)).toBeLessThanOrEqual(Date.now() / 1000 + 61);
  });

  test('sends only Retry-After with headers: false', async () => {
    const app = await start({ limits: '1/min', store: stoppedTime().store, headers: false });
    expect([await app.get(), await app.get()].map(rateLimitFields)).toEqual([{}, { 'retry-after': '60' }]);
  });

  test("agrees with Retry-After in a refusal's draft 8 fields", async () => {
    const bucket = tokenBucket({ capacity: 2, refill: 1, per: '10s' });
    const app = await start({ limits: { bucket, daily: '9/day' }, store: stoppedTime().store, headers: 'draft-8' });
    await app.statuses(times(2));
    const { headers } = await app.get();
    expect(headers['retry-after']).toBe('10');
    expect(items(headers.ratelimit)).toEqual([
      ['bucket', { r: 0, t: 10 }],
      ['daily', { r: 7, t: 86_400 }],
    ]);
  });

  test('lists in draft 6 each quota once, and only with a window of whole seconds', async () => {
    const response = await first({ limits: ['5/s', '5/min', '2/100ms', concurrency({ limit: 9 })] });
    expect(items(response.headers['ratelimit-policy'])).toEqual([
      [5, { w: 60 }],
      [2, { w: 1 }],
    ]);
  });

  test('keeps the largest limit a valid integer', async () => {
    expect(draft6(await first({ limits: `${10 ** 14}/min` }))).toEqual([10 ** 14, 10 ** 14 - 1, 60]);
  });

  test('keeps any name valid', async () => {
    const names = ['a"b\\', 'a\r\nb', 'é', '%c3%a9', '\ud800'];
    const odd = Object.fromEntries(names.map((name) => [name, '5/min']));
    const { status, headers } = await first({ headers: 'draft-8', limits: odd });
    expect(status).toBe(200);
    for (const field of [headers.ratelimit, headers['ratelimit-policy']]) {
      expect(items(field).map(([name]) => name)).toEqual(['a"b\\', 'a%0d%0ab', '%c3%a9', '%25c3%25a9', '%ef%bf%bd']);
    }
  });

  test('tells apart limits of one name', async () => {
    const rules = [{ name: 'user', limits: '5/min' }, { limits: '6/min' }, { limits: ['7/min', '8/hour'] }];
    const { headers } = await (await start({ rules, headers: 'draft-8' })).get();
    expect(items(headers.ratelimit).map(([name]) => name)).toEqual(['user:1m', 'default:1m', 'default:1m-2', '1h']);
  });

  test.each([{ name: 'trial' }, {}])('leaves out the limits of a shadow rule %o', async (naming) => {
    const { store } = stoppedTime();
    const rules = [
      { ...naming, limits: '1/hour', shadow: true, store },
      { limits: '5/min', store, skip: (request) => header('x-skip')(request) !== undefined },
    ];
    const app = await start({ rules });
    await app.get();
    const response = await app.get();
    expect([draft6(response), response.headers['ratelimit-policy']]).toEqual([[5, 3, 60], '5;w=60']);
    expect(rateLimitFields(await app.get({ 'x-skip': 'yes' }))).toEqual({});
  });

  test.each([
    [5, 100],
    [100, 5],
  ])('shows the 5 when %i and %i a minute are stacked', async (...counts) => {
    const app = await start(counts.map((count) => ({ limits: `${count}/min`, store: stoppedTime().store })));
    const response = await app.get();
    expect(draft6(response)).toEqual([5, 4, 60]);
    expect(items(response.headers['ratelimit-policy'])).toEqual(counts.map((count) => [count, { w: 60 }]));
    await app.statuses(times(4));
    const refusal = await app.get();
    expect([refusal.status, draft6(refusal)]).toEqual([429, [5, 0, 60]]);
  });

  test('weighs stacked limits by their costs, in the styles of both', async () => {
    const app = await start([
      { limits: '5/min', headers: 'legacy' },
      { limits: '30/min', cost: 10 },
    ]);
    expect((await app.get()).headers).toMatchObject({ 'ratelimit-limit': '30', 'x-ratelimit-limit': '30' });
  });

  test("sends them with the handler's own failures", async () => {
    const app = await start({ limits: '5/min', store: stoppedTime().store });
    expect(draft6(await app.get({ 'x-status': 404 }))).toEqual([5, 4, 60]);
  });
}
