import { BlockList } from 'node:net';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { enforce, oneRule, SAMPLE } from './support.js';

const SEEDED = { seed: 14, numRuns: 300 };

const applies = (match, ...request) => enforce(oneRule({ match })).rules(...request) === 'r';
const isDenied = (deny, ...request) => enforce({ deny }).rules(...request) === 'denied';
const isExempt = (exempt, ...request) => enforce({ exempt, rules: [] }).rules(...request) === 'exempt';

test("deny wins over exempt, and every rule that matches applies, in the policy's order", () => {
  const { rules } = enforce(SAMPLE);
  expect(rules('/health', { address: '203.0.113.5' })).toBe('denied');
  expect([rules('/health'), rules('POST /login', { address: '2001:db8::1' })]).toEqual(['exempt', 'exempt']);
  expect([rules('/login'), rules('POST /login'), rules('/api')]).toEqual([
    'everyone',
    'everyone login',
    'everyone api',
  ]);
});

test('all conditions must hold, a list is any of its items, and not must fail', () => {
  const match = { method: ['put', 'POST'], path: ['/a', '/b/**'], not: [{ path: '/b/free' }, { address: '10.0.0.1' }] };
  const lines = ['PUT /a', 'POST /b/c', 'GET /a', 'POST /c', 'POST /b/free'];
  expect(lines.map((line) => applies(match, line))).toEqual([true, true, false, false, false]);
  expect(applies(match, 'PUT /a', { address: '10.0.0.1' })).toBe(false);
});

test('a rule with several matches that hold applies once', () => {
  const match = [{ path: '/a' }, { host: 'example.com' }, { method: 'GET' }, { path: '/*' }];
  expect(enforce(oneRule({ match })).rules('/a')).toBe('r');
});

test('GET covers HEAD, and HEAD does not cover GET', () => {
  expect([applies({ method: 'GET' }, 'HEAD /'), applies({ method: 'HEAD' }, 'GET /')]).toEqual([true, false]);
});

describe('a path', () => {
  test.each([
    ['/', ['/', '/?a', 'http://example.com'], ['/a']],
    ['/**', ['/', '/a/b'], []],
    ['/api/**', ['/api', '/api/', '/API/a/b'], ['/apis', '/', '/v1/api']],
    ['/users/:id', ['/users/7', '/users/7/'], ['/users', '/users//', '/users/7/posts']],
    ['/files/*.png', ['/files/a.png', '/files/.png'], ['/files/a/b.png', '/files/a.pngx']],
    ['/ab*ba', ['/abba', '/ab-ba'], ['/aba']],
    ['/a/**/z', ['/a/z', '/a/b/c/z'], ['/a', '/z', '/a/z/b']],
    ['/a.b+c', ['/a.b+c'], ['/axb+c', '/a.bbc']],
    ['/v1/jobs:run', ['/v1/jobs:run', '/v1/jobs%3Arun'], ['/v1/jobsx']],
    ['/Café/', ['/caf%C3%A9', '/CAF%C3%89', '/café', '/cafÃ©'], ['/cafe']],
    ['/a%2A', ['/a*'], ['/ab']],
  ])('pattern %s', (path, inside, outside) => {
    expect([...inside, ...outside].filter((target) => applies({ path }, target))).toEqual(inside);
  });

  test.each(['/a/b/', '/A/B', '/a/b?c=/../%zz\\', '/a/b#c', 'HTTPS://other.example:1/a/b'])(
    '%s is /a/b under both readings',
    (target) => {
      expect([applies({ path: '/a/b' }, target), isExempt({ path: '/a/b' }, target)]).toEqual([true, true]);
      expect(applies({ not: { path: '/a/b' } }, target)).toBe(false);
    },
  );

  test.each(['//a/b', '/a//b', '/a/b//', '/%61/b', '/a%2Fb', '/a;v=1/b', '/a/b;v=1', '/a/b%3Bv'])(
    '%s is /a/b only when tidied, which is enough to count against it',
    (target) => {
      const match = { path: '/a/b' };
      expect([applies(match, target), isDenied(match, target), isExempt(match, target)]).toEqual([true, true, false]);
      expect([applies({ not: match }, target), isExempt({ not: match }, target)]).toEqual([true, false]);
      expect(applies({ path: '/other' }, target)).toBe(false);
    },
  );

  test.each(['//x/a/b', '///x/a/b', '//u@x:1/A/b/?c', '//x/%61/b', '//x//a/b', 'http:///x/a/b'])(
    '%s is /a/b to a server that routes by new URL, which is enough to count against it',
    (target) => {
      expect(decodeURI(new URL(target, 'http://localhost').pathname)).toMatch(/^\/+a\/b\/?$/i);
      const match = { path: '/a/b' };
      expect([applies(match, target), isDenied(match, target)]).toEqual([true, true]);
      expect([isExempt(match, target), isExempt({ not: match }, target)]).toEqual([false, false]);
      expect([applies({ path: '/other' }, target), isExempt({ path: '/**' }, target)]).toEqual([false, true]);
    },
  );

  test.each(['/x//a/b', '/%2Fx/a/b', '//x/y/a/b', '//x?/a/b', 'http://h/x/a/b'])('%s is not /a/b', (target) => {
    expect(applies({ path: '/a/b' }, target)).toBe(false);
  });

  test('that fits only as sent counts against the request too', () => {
    const match = { path: '/files/:name' };
    expect([applies(match, '/files/a%2Fb'), isExempt(match, '/files/a%2Fb')]).toEqual([true, false]);
  });

  test('is decoded once', () => {
    expect([applies({ path: '/a' }, '/%2561'), applies({ path: '/a' }, '/b/%252e%252e/a')]).toEqual([false, false]);
  });

  test('is exempt if each reading is, by any item', () => {
    expect(isExempt([{ path: '/files/:name' }, { path: '/files/a/b' }], '/files/a%2Fb')).toBe(true);
  });

  test.each([
    '/x/./y',
    '/x/..',
    '/x/%2e%2E/y',
    '/x/.%2e',
    '/x/..;v/y',
    '/x%2F..%2Fy',
    '/x\\y',
    '/x%5cy',
    '/x%',
    '/%zz',
    '/%c0%af',
  ])('%s could mean anything, so every path condition goes against it', (target) => {
    for (const match of [{ path: '/elsewhere' }, { not: { path: '/**' } }, { not: { not: { path: '/elsewhere' } } }]) {
      expect([applies(match, target), isDenied(match, target)]).toEqual([true, true]);
    }
    expect([isExempt({ path: '/**' }, target), isExempt({ not: { path: '/no' } }, target)]).toEqual([false, false]);
    // Other conditions still decide.
    expect(applies({ method: 'POST', path: '/**' }, target)).toBe(false);
    expect(isExempt({ method: 'GET' }, target)).toBe(true);
  });

  test.each(['/.well-known/x', '/a..b', '/...', '/100%25'])('%s is in no doubt', (target) => {
    expect([applies({ path: '/elsewhere' }, target), isExempt({ path: '/**' }, target)]).toEqual([false, true]);
  });
});

describe('a host', () => {
  test.each([
    ['API.example.com', ['api.example.com', 'Api.Example.com:8443', 'api.example.com.'], ['example.com', undefined]],
    ['*.example.com', ['a.example.com', 'a.b.example.com'], ['example.com', 'a.example.com.org']],
    ['[::1]', ['[::1]', '[::1]:80'], ['[::2]']],
  ])('pattern %s', (pattern, inside, outside) => {
    expect([...inside, ...outside].filter((host) => applies({ host: pattern }, '/', { host }))).toEqual(inside);
  });

  test.each(['a.example:x', 'a.example:80:80', 'x@a.example', 'a.example, b', '%61.example'])(
    '%s, which servers read in different ways, counts against the request',
    (host) => {
      for (const match of [{ host: 'a.example' }, { host: '*.example' }, { not: { host: '*' } }]) {
        expect(applies(match, '/', { host })).toBe(true);
      }
      expect(isExempt({ host: '*' }, '/', { host })).toBe(false);
    },
  );
});

describe('a header', () => {
  const sending = (value) => ['/', { headers: { 'x-app': value } }];

  test('has a name in any case, and a value in its own', () => {
    const match = { header: { 'X-App': ['ios/*', 2] } };
    const values = ['ios/9', '2', 'IOS/9', '22', undefined];
    expect(values.filter((value) => applies(match, ...sending(value)))).toEqual(['ios/9', '2']);
  });

  test('must be there to fit *', () => {
    const fits = (value) => applies({ header: { 'x-app': '*' } }, ...sending(value));
    expect([fits(''), fits(undefined)]).toEqual([true, false]);
  });

  test('that was sent twice counts against the request', () => {
    const [match, twice] = [{ header: { 'x-app': 'a' } }, sending(['b', 'a'])];
    expect([applies(match, ...twice), applies({ not: match }, ...twice)]).toEqual([true, true]);
    expect([isExempt(match, ...twice), isExempt(match, ...sending(['a', 'a']))]).toEqual([false, true]);
  });
});

describe('an address', () => {
  test('is the same in every spelling, and is not widened to its subnet', () => {
    const deny = { address: ['192.0.2.0/25', '::ffff:198.51.100.0/120', '2001:db8::7'] };
    const inside = ['192.0.2.127', '::ffff:192.0.2.0', '198.51.100.9', '2001:DB8:0::7'];
    const all = [...inside, '192.0.2.128', '2001:db8::8', '::c000:201'];
    expect(all.filter((address) => isDenied(deny, '/', { address }))).toEqual(inside);
  });

  test("is in a list of ranges where Node's BlockList says so", () => {
    const small = fc.integer({ min: 0, max: 255 });
    const addresses = { ipv4: (n) => `10.0.${n >> 4}.${n & 15}`, ipv6: (n) => `2001:db8::${n >> 4}:${n & 15}` };
    const range = fc.tuple(fc.constantFrom('ipv4', 'ipv6'), small, fc.integer({ min: 0, max: 18 }));
    const property = fc.property(fc.array(range, { minLength: 1 }), fc.array(small), (ranges, probes) => {
      const expected = new BlockList();
      const deny = ranges.map(([family, number, hostBits]) => {
        const bits = (family === 'ipv4' ? 32 : 128) - hostBits;
        expected.addSubnet(addresses[family](number), bits, family);
        return { address: `${addresses[family](number)}/${bits}` };
      });
      const { rules } = enforce({ deny });
      for (const [family, addressOf] of Object.entries(addresses)) {
        for (const address of probes.map(addressOf)) {
          expect(rules('/', { address }) === 'denied').toBe(expected.check(address, family));
        }
      }
    });
    fc.assert(property, SEEDED);
  });

  test('is needed only by a policy that reads it', () => {
    expect(enforce(oneRule({ key: 'global' })).passes('/', { address: undefined })).toBe(true);
    expect(() => isDenied({ address: '10.0.0.0/8' }, '/', { address: undefined })).toThrow(/no client address/);
  });
});

test('the index of many rules finds those that trying each would', () => {
  const pathOf = (...words) => fc.array(fc.constantFrom(...words), { maxLength: 3 }).map((all) => `/${all.join('/')}`);
  const pattern = fc.tuple(pathOf('a', 'b', '*', ':p', 'a*'), fc.constantFrom('', '/**', '/**/b'));
  const conditions = {
    path: pattern.map((halves) => halves.join('')),
    host: fc.constantFrom('a.example', 'b.example', '*.example'),
    method: fc.constantFrom('GET', 'POST'),
  };
  const match = fc.record(conditions, { requiredKeys: [] }).filter((each) => Object.keys(each).length > 0);
  const request = fc.tuple(pathOf('a', 'b', 'ab', '', '%61', 'a%2Fb', '..'), fc.constantFrom('a.example', 'c', 'a:b'));
  const policyOf = (matches) => ({ rules: matches.map((each, at) => ({ name: at, match: each, limits: '1/s' })) });
  const property = fc.property(fc.array(match), fc.array(request), (matches, requests) => {
    // Nothing under a not is indexed.
    const [indexed, tried] = [matches, matches.map((each) => ({ not: { not: each } }))].map(policyOf).map(enforce);
    for (const [target, host] of requests) expect(indexed.rules(target, { host })).toBe(tried.rules(target, { host }));
  });
  fc.assert(property, SEEDED);
});

test('patterns fit a long text, which is indexed, where a regular expression does', () => {
  const word = (minLength, maxLength) => fc.string({ unit: fc.constantFrom(...'abcé'), minLength, maxLength });
  const patterns = fc.array(fc.array(word(1, 6), { minLength: 1, maxLength: 3 }), { minLength: 8, maxLength: 12 });
  const property = fc.property(patterns, word(300, 300), (all, text) => {
    const rules = all.map((pieces, name) => ({ name, match: { path: `/*${pieces.join('*')}*` }, limits: '1/s' }));
    const expected = all.flatMap((pieces, name) => (new RegExp(pieces.join('.*')).test(text) ? name : []));
    expect(enforce({ rules }).rules(`/${text}`)).toBe(expected.join(' '));
  });
  fc.assert(property, { ...SEEDED, numRuns: 100 });
});

test('no request makes a decision throw', () => {
  const key = ['path', 'host', 'param:id', 'query:q', 'cookie:c', 'header:cookie'];
  const { passes } = enforce(oneRule({ match: [{ path: '/**/:id' }, {}], key, limits: '1000/s' }));
  const pieces = fc.constantFrom(...'/%.;?#\\=&"@é\0\ud800', '%2e', '%ff', 'q=', 'c=', 'x'.repeat(9000));
  const text = fc.string({ unit: pieces });
  const property = fc.property(text, text, text, (target, host, cookie) =>
    passes('/', { target, host, headers: { cookie } }),
  );
  fc.assert(property, SEEDED);
});
