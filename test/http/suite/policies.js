import { addressKey, createLimiter } from 'headgate';
import { parsePolicy } from 'headgate/policy';
import { expect, test, vi } from 'vitest';
import { rateLimitFields, send, statuses, times } from '../support/client.js';
import { stoppedTime } from '../support/kit.js';

export function policies({ start, header, refuse }) {
  const from = (address) => ({ 'x-forwarded-for': address });

  test('denies, exempts and limits by the whole address, the method and the host', async () => {
    const policy = parsePolicy(`
      deny: { address: [203.0.113.0/24, '2001:db8::7'] }
      exempt: { address: [203.0.113.9, 10.0.0.0/8] }
      headers: legacy
      rules:
        - { name: posts, match: { method: post, path: /, host: '*.example.com' }, limits: 1/hour }
    `);
    const app = await start(
      { policy, onLimited: (_decision, ...args) => refuse('slow', ...args) },
      { behindProxy: true },
    );
    const post = (address, host = 'API.example.com:80') =>
      send(app.url, { ...from(address), host }, { method: 'POST' });

    const denied = await post('203.0.113.9');
    expect([denied.status, JSON.parse(denied.body), rateLimitFields(denied)]).toEqual([
      403,
      { error: 'forbidden' },
      {},
    ]);
    expect(denied.headers['content-type']).toMatch(/^application\/json/);
    expect(await app.statuses([from('2001:db8::7'), from('2001:db8::8')])).toEqual([403, 200]);
    for (const each of [await post('10.0.0.1'), await post('10.0.0.1'), await post('192.0.2.1', 'example.org')]) {
      expect([each.status, rateLimitFields(each)]).toEqual([200, {}]);
    }
    expect((await post('192.0.2.1')).headers['x-ratelimit-limit']).toBe('1');
    expect(await post('192.0.2.1')).toMatchObject({ status: 429, body: 'slow', headers: { 'retry-after': /\d/ } });
    expect(app.permits.map((permit) => permit?.limit)).toEqual([...times(4, null).fill(undefined), 1]);
  });

  test('takes keys and tiers from the request and from values, in the store of code of the same name', async () => {
    const { store } = stoppedTime();
    const rule = { name: 'api', key: ['header:x-key', 'query:q'], tier: 'value:plan', limits: '1/hour' };
    const policy = parsePolicy({ rules: [{ ...rule, tiers: { pro: '2/hour' } }] });
    const app = await start({ policy, store, values: { plan: async (request) => header('x-plan')(request) } });
    const pro = { 'x-key': 'a', 'x-plan': 'pro' };
    expect(await statuses(`${app.url}/?q=%41`, [pro, pro, pro, { 'x-key': ['a', 'b'] }])).toEqual([200, 200, 429, 200]);

    const inCode = createLimiter({ name: 'api', limits: '5/hour', store });
    expect((await inCode.peek(['a', 'A'])).remaining).toBe(3);
    expect((await inCode.peek([addressKey('127.0.0.1'), 'A'])).remaining).toBe(4);
  });

  test('refunds only the rule whose count leaves the status out', async () => {
    const policy = parsePolicy(`
      rules:
        - { name: all, limits: 5/hour }
        - { name: guesses, limits: 2/hour, count: failures }
        - { name: places, limits: { algorithm: concurrency, limit: 1 } }
    `);
    const app = await start({ policy });
    const fail = { 'x-status': 401 };
    expect(await app.statuses([{}, {}, fail, fail, {}])).toEqual([200, 200, 401, 401, 429]);
    expect(app.permits[3].limits.map(({ remaining }) => remaining)).toEqual([1, 0, 0]);
  });

  test("gives a value's error to the app, and lets skip pass all but the denied", async () => {
    const error = new Error('The database is down.');
    const policy = parsePolicy('{ deny: { header: { x-bad: "*" } }, rules: { name: a, key: value:id, limits: 1/s } }');
    const id = vi.fn().mockRejectedValue(error);
    const app = await start({ policy, values: { id }, skip: (request) => header('x-skip')(request) === '1' });
    expect(await app.statuses([{}, { 'x-skip': 1 }, { 'x-skip': 1, 'x-bad': 1 }])).toEqual([500, 200, 403]);
    expect([app.errors, id.mock.calls.length]).toEqual([[error], 1]);
  });
}
