import { addressKey, createLimiter } from 'headgate';
import { redisStore } from 'headgate/redis';
import { beforeEach, expect, test } from 'vitest';
import { POLICY, serve } from '../service/support.js';
import { sharedRedis } from '../support/shared-redis.js';
import { fileWith, headgate } from './support.js';

const redis = sharedRedis();
beforeEach(() => redis.client.flushall());

const run = (args, env) => headgate(args, { env: { HEADGATE_STORE: redis.url, ...env } });
const said = async (...args) => (await run(args)).stdout.trimEnd();
const json = async (args, env) => JSON.parse((await run([...args, '--json'], env)).stdout);

function limiterInCode(storeOptions, limits = '3/hour') {
  return createLimiter({
    name: 'api',
    limits,
    store: redisStore({ client: redis.client, timeout: '9s', ...storeOptions }),
  });
}

test('block, unblock and reset reach a limiter in code, and say what they found and changed', async () => {
  const api = limiterInCode();
  await api.tryConsume('ann');
  expect(await run(['block', 'api', 'ann', '1d'])).toEqual({
    status: 0,
    stdout: 'Blocked ann in api for 1d. It was not blocked.\n',
    stderr: '',
  });
  expect((await api.peek('ann')).reason).toBe('blocked');
  expect(await said('block', 'api', 'ann', '1m')).toMatch(/^Nothing changed: ann in api is blocked for 1d already/);
  expect(await said('block', 'api', 'ann', 'forever')).toBe('Blocked ann in api until lifted. It was blocked for 1d.');
  expect(await said('unblock', 'api', 'ann')).toMatch(
    /^Unblocked ann in api. It was blocked until lifted. Its usage stays/,
  );
  expect(await api.peek('ann')).toMatchObject({ allowed: true, remaining: 2 });
  expect(await said('unblock', 'api', 'ann')).toBe('Nothing changed: ann in api was not blocked.');
  expect(await said('reset', 'api', 'ann', '--limits', '3/hour')).toBe(
    'Reset ann in api. It had usage of 1 of 3 (1h).',
  );
  expect((await api.peek('ann')).remaining).toBe(3);
  expect(await said('reset', 'api', 'ann')).toMatch(/^Nothing changed/);
});

test('set-limits replaces or merges, and clear-limits undoes both', async () => {
  const api = limiterInCode({}, { burst: '3/s', month: '9/calendar month' });
  const limitsOfAnn = async () => (await api.peek('ann')).limits.map(({ limit }) => limit);
  expect(await said('set-limits', 'api', 'ann', '{ month: 50k/calendar month }', '--merge', '--ttl', '7d')).toBe(
    'Stored limits of ann in api: month: 50000/calendar month for 7d. It had none.',
  );
  expect(await limitsOfAnn()).toEqual([3, 50_000]);
  const { before, after } = await json(['set-limits', 'api', 'ann', '{"algorithm":"gcra","limit":7,"per":"1m"}']);
  expect([Object.keys(before.storedLimits), after.storedLimitsForMs]).toEqual([['month'], null]);
  expect(await limitsOfAnn()).toEqual([7]);
  expect(await said('clear-limits', 'api', 'ann')).toBe(
    'Cleared the stored limits of ann in api. It had 7/min burst 7 until cleared.',
  );
  expect(await limitsOfAnn()).toEqual([3, 9]);
});

test('set-limits warns when it replaces one limit and so lifts another', async () => {
  const policy = fileWith('rules: { name: api, limits: { burst: 3/s, month: 9/calendar month } }');
  await limiterInCode().tryConsume('ann');
  const warningOf = async (...args) => (await run(['set-limits', 'api', ...args, '--policy', policy])).stderr;
  expect(await warningOf('ann', '50/calendar month')).toMatch(/no longer held to 'burst'\. .*--merge/);
  expect(await warningOf('bob', '50/calendar month', '--merge')).toBe('');
  expect(await warningOf('cy', 'unlimited')).toBe('');
});

test('list and inspect show usage when they are given limits', async () => {
  const api = limiterInCode();
  await api.tryConsume('ann', { cost: 3 });
  await api.tryConsume(addressKey('192.0.2.1'));
  await api.block('e\x1b[2J\nve', Infinity);
  await api.setLimits(['bob', 7], '9/min', { ttl: '2d' });
  expect((await said('list', 'api', '--limits', '3/hour')).split('\n')).toEqual([
    'Key               Kind     Used         Blocked       Strikes  Stored limits',
    '"e\\u001b[2J\\nve"  text     0 of 3 (1h)  until lifted        -  -',
    '["bob","7"]       list     0 of 9 (1m)  -                   -  9/min for 2d',
    '192.0.2.1         address  1 of 3 (1h)  -                   -  -',
    'ann               text     3 of 3 (1h)  -                   -  -',
  ]);
  expect(await run(['list', 'api'])).toMatchObject({ stderr: expect.stringMatching(/^4 keys in api.*Add --policy/) });
  const labels = async (state) =>
    (await json(['list', 'api', '--state', state, '--limits', '3/hour'])).map(({ label }) => label);
  expect((await labels('limited')).sort()).toEqual(['ann', 'e\x1b[2J\nve']);
  expect(await labels('custom')).toEqual(['bob, 7']);

  expect(await said('inspect', 'api', 'ann', '--limits', '3/hour')).toMatch(/Blocked +no\n.*\n1h +3 +3 +0 +1h/s);
  expect((await run(['inspect', 'api', 'ann'])).stderr).toBe(
    'The key has usage. Add --policy or --limits to see it.\n',
  );
  expect((await run(['inspect', 'api', 'nobody'])).stderr).toContain('api has no record of this key');
});

test('a list of more than one page has each key once', async () => {
  const api = limiterInCode();
  await Promise.all(Array.from({ length: 1100 }, (_, index) => api.tryConsume(`user-${index}`)));
  const keys = (await said('list', 'api')).match(/^user-\d+/gm);
  expect([keys.length, new Set(keys).size]).toEqual([1100, 1100]);
});

test.each([undefined, 'pepper'])(
  'each key that --json prints can be passed back, with the secret %s',
  async (keySecret) => {
    const api = limiterInCode({ keySecret, prefix: 'app', shards: 4 });
    const address = addressKey('2001:db8:1:2::3', { ipv6Subnet: 64 });
    const keys = ['ann', '[x', '"', '-x', '192.0.2.1', address, ['ann', address], 'k'.repeat(2000)];
    for (const key of keys) await api.block(key, '1h');
    const [store, env] = [['--prefix', 'app', '--shards', '4'], { HEADGATE_KEY_SECRET: keySecret }];
    const listed = await json(['list', 'api', ...store], env);
    expect(listed).toHaveLength(keys.length);
    for (const { key } of listed) await run(['unblock', 'api', JSON.stringify(key), ...store], env);
    for (const key of keys) expect((await api.peek(key)).allowed).toBe(true);
    await run(['block', 'api', 'ann', '1h', ...store], env);
    expect((await api.peek('ann')).allowed).toBe(false);
  },
);

test("they reach a service's usage by the rule's name", async () => {
  const service = await serve(POLICY, ['--store', redis.url, '--timeout', '9s']);
  const policy = ['--policy', service.path];
  await service.check('POST /login');
  const { limits } = await json(['inspect', 'login', '192.0.2.1', '--address', ...policy]);
  expect(limits).toMatchObject([{ used: 1, limit: 2 }]);
  expect((await json(['inspect', 'api', 'k', '--tier', 'pro', ...policy])).limits).toMatchObject([{ limit: 3 }]);
  await run(['block', 'everyone', '192.0.2.1', '1h', '--address']);
  expect((await service.check('GET /')).status).toBe(429);

  // A proxy never says when a request has ended, so a place is freed at once.
  await run(['set-limits', 'everyone', '192.0.2.2', '{ algorithm: concurrency, limit: 1 }', '--address']);
  for (const _time of [1, 2, 3]) expect((await service.check('GET /', '192.0.2.2')).status).toBe(200);
});

test('a write warns of a name with no records, and of an address taken as text', async () => {
  await limiterInCode().tryConsume('ann');
  const warningOf = async (...args) => (await run(['block', ...args, '1h'])).stderr;
  expect(await warningOf('api', 'bob')).toBe('');
  expect(await warningOf('ap', 'bob')).toMatch(/^warning: 'ap' has no records on Redis at/);
  expect(await warningOf('api', '192.0.2.1')).toMatch(/^warning: .*add --address/);
});

test('bad input fails, and changes nothing', async () => {
  const policy = ['--policy', fileWith(POLICY)];
  for (const [args, message] of [
    [['block', 'api', 'ann', '60'], /no unit of time/],
    [['block', 'api', '', '1h'], /empty string/],
    [['block', 'api', '[ann,bob]', '1h'], /not JSON/],
    [['block', 'api', 'ann', '1h', '--address'], /one IP address/],
    [['block', 'logn', 'ann', '1h', ...policy], /no rule named 'logn'. It has 'everyone', 'login', 'api'/],
    [['block', 'api', 'ann', '1h', '--tier', 'gold', ...policy], /no tier named 'gold'. It has 'pro'/],
    [['set-limits', 'api', 'ann', '5/month'], /calendar month/],
    [['set-limits', 'api', 'ann', '{ a: '], /neither JSON nor YAML/],
    [['set-limits', 'api', 'ann', '5/min', '--ttl', 'soon'], /--ttl is 'soon'/],
    [['set-limits', 'api', 'ann', '{ day: 5/day }', '--merge', ...policy], /no limit has that name/],
  ]) {
    expect(await run(args)).toEqual({ status: 1, stdout: '', stderr: expect.stringMatching(message) });
  }
  expect(await json(['list', 'api'])).toEqual([]);
});
