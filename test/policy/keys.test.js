import { createHash } from 'node:crypto';
import { addressKey } from 'headgate';
import { describe, expect, test, vi } from 'vitest';
import { CLIENT, enforce, oneRule } from './support.js';

const keyOf = (key, ...request) => {
  const match = [{ path: '/users/:id/**' }, {}];
  return enforce(oneRule({ key, match })).judge(...request)[0].key;
};
const ADDRESS = addressKey(CLIENT);

describe('a key', () => {
  test.each([
    [undefined, '/', {}, ADDRESS],
    ['global', '/', {}, 'global'],
    ['method', 'put /', {}, 'PUT'],
    ['host', '/', { host: 'Example.com:80' }, 'example.com'],
    ['path', '//A/%62;v/?q', {}, '/a/b'],
    ['path', '/', {}, '/'],
    ['header:X-Key', '/', { headers: { 'x-key': 'Ab%41' } }, 'Ab%41'],
    ['query:q', '/?x=1&%71=a+%2541#q=2', {}, 'a %41'],
    ['cookie:id', '/', { headers: { cookie: 'xid=1; id="a%20b=="; ID=2' } }, 'a b=='],
    ['param:id', '/USERS/Ann%2541/posts', {}, 'Ann%41'],
    ['param:id', '//users/7;v=1', {}, '7'],
    ['value:user', '/', { values: { user: 0 } }, 0],
    [['global'], '/', {}, 'global'],
    [['address', 'method', 'query:q'], '/', {}, [ADDRESS, 'GET', ADDRESS]],
    [['method', 'value:user'], '/', { values: { user: ['acme', 7] } }, ['GET', 'acme', 7]],
  ])('from %j of %s', (key, line, others, expected) => {
    expect(keyOf(key, line, others)).toEqual(expected);
  });

  test.each([
    ['header:k', '/', {}],
    ['header:k', '/', { headers: { k: '' } }],
    ['header:k', '/', { headers: { k: ['a', 'a'] } }],
    ['query:k', '/?k=', {}],
    ['query:k', '/?k=a&%6b=b', {}],
    ['cookie:k', '/', { headers: { cookie: 'k=a; k=b; k=c' } }],
    ['cookie:k', '/', { headers: { cookie: ['k=a', 'k=b'] } }],
    ['host', '/', { host: undefined }],
    ['host', '/', { host: 'example.com:x' }],
    ['param:id', '/other', {}],
    ['param:id', '/users/7/../8', {}],
    ['value:k', '/', { values: { k: null } }],
    ['value:k', '/', { values: { k: [] } }],
  ])('from %s becomes the address for %s %j', (key, line, others) => {
    expect(keyOf(key, line, others)).toEqual(ADDRESS);
  });

  test('is not made new by what a server may take for a host', () => {
    const keyUnder = (path, key, target) => enforce(oneRule({ match: { path }, key })).judge(target)[0].key;
    expect(keyUnder('/login', 'path', '//x/login')).toBe('/login');
    expect(keyUnder('/users/:id', 'param:id', '//x/users/7')).toBe('7');
    expect(keyUnder('/:tenant/**', 'param:tenant', '//x/acme/orders')).toEqual(ADDRESS);
  });

  test("that spells an address does not spend that client's count", () => {
    const { passes } = enforce(oneRule({ key: 'header:k' }));
    const sent = [CLIENT, `@${CLIENT}`, undefined, undefined];
    expect(sent.map((k) => passes('/', { headers: { k } }))).toEqual([true, true, true, false]);
  });

  test('is hashed beyond 512 characters, part by part', () => {
    const [a, b, c] = ['x'.repeat(512), 'x'.repeat(513), 'y'.repeat(20_000)];
    const hashed = (text) => `sha256:${createHash('sha256').update(text).digest('hex')}`;
    const key = keyOf(['header:a', 'header:b', 'query:c', 'cookie:c'], `/?c=${c}`, {
      headers: { a, b, cookie: 'c=1' },
    });
    expect(key).toEqual([a, hashed(b), hashed(c), '1']);
  });

  test('counts IPv6 clients by ipv6Subnet, 56 unless it is set', () => {
    const label = (top) => enforce({ ...oneRule(), ...top }).label('/', { address: '2001:db8:0:1ff::1' });
    expect([label(), label({ ipv6Subnet: 64 })]).toEqual(['2001:db8:0:100::/56', '2001:db8:0:1ff::/64']);
  });
});

describe('a tier', () => {
  const allowance = (fields, ...request) => {
    const { enforcer, judge } = enforce(oneRule({ tiers: { pro: '5/h', 2: '2/h', '': '9/h' }, ...fields }));
    return enforcer.acquire(judge(...request)).limit;
  };

  test('is a name or a source', () => {
    expect(allowance({ tier: 'pro', limits: undefined }, '/')).toBe(5);
    expect(allowance({ tier: 'query:plan' }, '/?plan=pro')).toBe(5);
    expect(allowance({ tier: 'value:plan' }, '/', { values: { plan: 2 } })).toBe(2);
  });

  test.each([undefined, null, '', 'PRO', 'constructor', '__proto__'])('of %j gets limits', (plan) => {
    expect(allowance({ tier: 'value:plan' }, '/', { values: { plan } })).toBe(1);
  });
});

test('a value is asked for once, and only by a rule that applies', async () => {
  const rule = (name, path, key) => ({ name, match: { path }, key, limits: '1/h' });
  const { judge } = enforce({
    exempt: { path: '/a/free' },
    rules: [rule('a', '/a/**', 'value:user'), rule('b', '/a/**', 'value:user'), rule('c', '/c', 'value:team')],
  });
  const value = vi.fn(async (name) => `the ${name}`);
  expect(await judge('/a/free', { value })).toBe('exempt');
  expect((await judge('/a', { value })).map(({ key }) => key)).toEqual(['the user', 'the user']);
  expect(value.mock.calls).toEqual([['user']]);
});
