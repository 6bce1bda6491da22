import { expect, test } from 'vitest';
import { send } from '../http/support/client.js';
import { POLICY, rawStatus, serve } from './support.js';

const ANN = { rule: 'login', key: 'ann' };

test('consume answers 200 with the decision, refused or not, and peek spends nothing', async () => {
  const service = await serve();
  expect((await service.call('peek', ANN)).json).toMatchObject({ allowed: true, granted: 0, remaining: 2 });
  expect((await service.call('consume', { ...ANN, cost: 2, tier: null })).json).toMatchObject({
    allowed: true,
    granted: 2,
    retryAfterMs: 0,
    limit: 2,
    remaining: 0,
    degraded: false,
    limits: [{ limiter: 'login', name: '1h', used: 2 }],
  });
  expect(await service.call('consume', ANN)).toMatchObject({
    status: 200,
    json: { allowed: false, reason: 'limited' },
  });
  expect((await service.call('consume', { ...ANN, cost: 3 })).json).toMatchObject({
    reason: 'too-large',
    retryAfterMs: null,
  });
});

test.each(['consume', 'peek'])('a list is one decision to %s', async (route) => {
  const service = await serve();
  const everyone = { rule: 'everyone', key: 'ann' };
  expect((await service.call(route, [everyone, ANN, ANN, ANN])).json.allowed).toBe(false);
  expect((await service.call('peek', everyone)).json.remaining).toBe(100);
  expect((await service.call(route, [everyone, ANN, ANN])).json.allowed).toBe(true);
  expect((await service.call('peek', everyone)).json.remaining).toBe(route === 'peek' ? 100 : 99);
});

test("tiers apply, an unknown one gets the limits, and the rule's cost and tier are the defaults", async () => {
  const service = await serve(
    `${POLICY}  - { name: dear, cost: 4, tier: pro, limits: 5/hour, tiers: { pro: 9/hour } }`,
  );
  const limitIn = async (tier) => (await service.call('peek', { rule: 'api', key: 'k', tier })).json.limit;
  expect([await limitIn('pro'), await limitIn('gold'), await limitIn()]).toEqual([3, 1, 1]);
  expect((await service.call('consume', { rule: 'dear', key: 7 })).json).toMatchObject({ granted: 4, remaining: 5 });
});

test('keys reach the usage that /check counts', async () => {
  const service = await serve(`
    ipv6Subnet: 48
    rules:
      - { name: address, limits: 9/hour }
      - { name: pair, key: ["header:x-user", address], limits: 9/hour }`);
  const user = 'u'.repeat(1000);
  await service.check('GET /', '2001:db8:1:2::3', { 'x-user': user });
  const remaining = async (rule, key) => (await service.call('peek', { rule, key })).json.remaining;
  expect(await remaining('address', { address: '2001:db8:1:ffff::9' })).toBe(8);
  expect(await remaining('address', '2001:db8:1:2::3')).toBe(9);
  expect(await remaining('pair', [user, { address: '2001:db8:1::/48' }])).toBe(8);
});

test('bad input is a 400 with a message, and spends nothing', async () => {
  const service = await serve();
  for (const [body, message] of [
    ['', /must be JSON/],
    ['{"rule":', /must be JSON/],
    [Buffer.from('{"rule":"login","key":"\xff"}', 'latin1'), /UTF-8/],
    ['null', /must be an object/],
    [[], /1 to 100/],
    [Array(101).fill(ANN), /1 to 100/],
    [`${'['.repeat(20_000)}${']'.repeat(20_000)}`, /must be an object/],
    [{ key: 'ann' }, /needs a rule/],
    [{ rule: 'login' }, /needs a key/],
    [[ANN, { rule: '__proto__', key: 'ann' }], /no rule named '__proto__'/],
    [{ ...ANN, cots: 2 }, /Write cost instead/],
    [{ ...ANN, limits: 'unlimited' }, /limits/],
    [{ ...ANN, cost: -1 }, /whole number/],
    [{ ...ANN, cost: '2' }, /^cost must be a number with no quotes/],
    [{ ...ANN, cost: { nothing: 1 } }, /nothing/],
    [{ ...ANN, tier: 5 }, /tier must be text/],
    ['{"rule":"login","key":12345678901234567890}', /Write it as text/],
    ...['', [], [['a']], true, {}].map((key) => [{ ...ANN, key }, /key must be/]),
    [{ ...ANN, key: { address: '10.0.0.0/8' } }, /one IP address/],
    [{ ...ANN, key: { digest: 'abc' } }, /40 hex digits/],
  ]) {
    const { status, json } = await service.call('consume', body);
    expect([status, json.message]).toEqual([400, expect.stringMatching(message)]);
  }
  expect((await service.call('peek', ANN)).json.remaining).toBe(2);
});

test('it needs POST and application/json, and a body of at most 64 KiB', async () => {
  const service = await serve();
  const statusWith = async (headers, body = ANN) => (await service.call('peek', body, headers)).status;
  expect(await send(`${service.url}/v1/peek`)).toMatchObject({ status: 405, headers: { allow: 'POST' } });
  expect(await statusWith({ 'content-type': 'text/plain; a=application/json' })).toBe(415);
  expect(await statusWith({ 'content-type': 'Application/JSON; charset=utf-8' })).toBe(200);
  const padded = (length) => JSON.stringify(ANN).padEnd(length);
  expect(await statusWith({}, padded(65_536))).toBe(200);
  expect(await statusWith({}, padded(65_537))).toBe(413);
  expect(await statusWith({ 'transfer-encoding': 'chunked' }, padded(1_000_000))).toBe(413);
});

test('with no token it needs a loopback Host', async () => {
  const service = await serve();
  const statusAt = async (host) => (await service.call('peek', ANN, { host })).status;
  for (const host of ['localhost', 'LOCALHOST:80', '127.0.0.2:8080', '[::1]:8080'])
    expect(await statusAt(host)).toBe(200);
  for (const host of ['shop.example', '127.0.0.1.shop.example', 'localhost.example'])
    expect(await statusAt(host)).toBe(403);
});

test('with HEADGATE_TOKEN it needs that, from anywhere, and never prints it', async () => {
  const service = await serve(POLICY, [], { env: { HEADGATE_TOKEN: 's3cret\n' } });
  const statusWith = async (headers) => (await service.call('peek', ANN, headers)).status;
  for (const authorization of ['', 's3cret', 'Bearer s3cre', 'Bearer s3cret2', 'Basic s3cret']) {
    expect(await statusWith({ authorization })).toBe(401);
  }
  expect(await statusWith({ authorization: 'bearer s3cret', host: 'shop.example' })).toBe(200);
  expect((await service.check('GET /')).status).toBe(200);
  expect(JSON.stringify(service.output) + (await service.metrics())).not.toContain('s3cret');
});

test('routes match the target as sent', async () => {
  const { url } = await serve();
  expect(await rawStatus(url, ['GET /healthz?probe HTTP/1.0'])).toBe(200);
  for (const target of ['/', '//healthz', '/Healthz', '/a/../metrics', '/%6detrics', '/checks', '/v1/peek/']) {
    expect(await rawStatus(url, [`GET ${target} HTTP/1.1`]), target).toBe(404);
  }
});
