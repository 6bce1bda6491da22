import fc from 'fast-check';
import { createLimiter } from 'headgate';
import { expect, test } from 'vitest';
import { concurrency, gcra } from '../../src/limits/limit.ts';
import { limitsRecord, resolveLimits } from '../../src/limits/resolve.ts';
import { attempt, messageOf, SEEDED } from './support.js';

const resolve = (input) => resolveLimits(input, 'INVALID_ARGUMENT');
const rates = (count) => Array.from({ length: count }, (_, index) => `1/${index + 1}ms`);

test.each([
  ['unlimited', []],
  ['Unlimited', []],
  ['10/s', ['1s']],
  ['1/1500ms; 1/90s; 1/900s; 1/60min; 1/36h; 1/week', ['1500ms', '90s', '15m', '1h', '36h', '7d']],
  [gcra({ limit: 1, per: '24h' }), ['1d']],
  [
    ['9/h', concurrency({ limit: 1 }), '1/s; 5/min'],
    ['1h', 'concurrency', '1s', '1m'],
  ],
  [{ tokens: '10k/min', requests: '60/min' }, ['tokens', 'requests']],
  [{ requests: '60/min', tokens: 'unlimited' }, ['requests']],
  [JSON.parse('{"__proto__":"1/s","constructor":"2/s"}'), ['__proto__', 'constructor']],
])('%j has the names %j', (input, names) => {
  expect(resolve(input).map(({ name }) => name)).toEqual(names);
});

test('a limit that came as JSON is checked and copied', () => {
  const input = { algorithm: 'gcra', limit: 5, per: '1s' };
  const resolved = resolve({ calls: input });
  input.limit = 6;
  expect(resolved).toStrictEqual([{ name: 'calls', limit: { algorithm: 'gcra', limit: 5, per: 1000 } }]);
});

test.each(['unlimited', '10/s; 500/hour'])('the record of %j reads back the same', (input) => {
  expect(resolve(limitsRecord(resolve(input)))).toEqual(resolve(input));
});

test('only the record that was made of no limits may be empty', () => {
  const [none, emptied] = [limitsRecord([]), limitsRecord(resolve({ calls: '1/s' }))];
  delete emptied.calls;
  expect(none).toStrictEqual({});
  for (const input of [{ ...none }, emptied]) expect(() => resolve(input)).toThrow('is empty');
  expect(resolve(Object.assign(none, { calls: '1/s' }))).toHaveLength(1);
});

test("an unlimited key's limits can be copied to another key", async () => {
  const limiter = createLimiter({ limits: '0/s' });
  await limiter.setLimits('a', 'unlimited');
  await limiter.setLimits('b', await limiter.getLimits('a'));
  expect(await limiter.tryConsume('b')).toMatchObject({ allowed: true, limit: Infinity });
});

test('100 limits are the most, however they are written', () => {
  expect(resolve(rates(100))).toHaveLength(100);
  for (const input of [rates(101), rates(101).join(';'), { ...rates(101) }]) {
    expect(() => resolve(input)).toThrow('at most 100');
  }
});

test.each([
  [['1/min', '2/60s'], "both be named '1m'. Give them names"],
  [[concurrency({ limit: 1 }), concurrency({ limit: 2 })], 'Give them names'],
  [[], "write 'unlimited'"],
  [{}, "write 'unlimited'"],
  [['1/s', 'unlimited'], 'Write it alone'],
  [{ a: '1/s; 5/min' }, 'Give each its own name'],
  [{ '': '1/s' }, "limit's name"],
  [{ limit: 5, per: '1s' }, 'slidingWindow({'],
  [[{ limit: 5, per: '1s' }], 'with no algorithm'],
  [{ algorithm: 'leakyBucket' }, "'tokenBucket'"],
  [{ algorithm: 'constructor' }, "'tokenBucket'"],
  [{ algorithm: 'gcra', limit: -1, per: 1 }, 'limit must be'],
  [[['1/s']], 'is a list'],
  [new Array(1), 'is undefined'],
  [undefined, "'100/min'"],
  [100, "'100/min'"],
  [Promise.resolve('1/s'), 'await'],
  [new Map([['a', '1/s']]), 'Map'],
])('%j is an error that says %j', (input, advice) => {
  expect(messageOf(() => resolve(input), 'INVALID_ARGUMENT')).toContain(advice);
});

test('any value gives limits that survive JSON, or a HeadgateError', () => {
  const field = fc.oneof({ weight: 9, arbitrary: fc.integer({ min: 0, max: 99 }) }, fc.anything({ maxDepth: 0 }));
  const algorithm = fc.constantFrom('slidingWindow', 'slidingLog', 'fixedWindow', 'gcra', 'tokenBucket');
  const nearLimit = fc.record({ algorithm, limit: field, per: field });
  const anything = fc.anything({ withBigInt: true, withMap: true, withNullPrototype: true, withSparseArray: true });
  let resolved = 0;
  fc.assert(
    fc.property(fc.oneof(anything, nearLimit, fc.dictionary(fc.string(), nearLimit, { maxKeys: 3 })), (input) => {
      const { value } = attempt(() => resolve(input));
      if (!value) return;
      resolved++;
      const stored = JSON.stringify(Object.fromEntries(value.map(({ name, limit }) => [name, limit])));
      expect(resolve(JSON.parse(stored))).toStrictEqual(value);
    }),
    SEEDED,
  );
  expect(resolved).toBeGreaterThan(100);
});
