import fc from 'fast-check';
import { expect, test } from 'vitest';
import { addressKey } from '../../src/limits/address.ts';
import { keyText } from '../../src/limits/key.ts';
import { attempt, messageOf, SEEDED } from './support.js';

const address = addressKey('192.0.2.1');

// These texts are in users' stores: changing one forgets their usage.
test.each([
  ['user:1', 'user:1'],
  ['\ud800', '\ud800'],
  [42, '42'],
  [42n, '42'],
  [0, '0'],
  [-0, '0'],
  [-1.5, '-1.5'],
  ['@192.0.2.1', '"@192.0.2.1"'],
  ['#tag', '"#tag"'],
  ['["a"]', '"[\\"a\\"]"'],
  ['"', '"\\""'],
  [address, '@192.0.2.1'],
  [['a'], '["a"]'],
  [['a@b.c', 7, address], '["a@b.c","7",@192.0.2.1]'],
])('%o is stored as %j', (key, text) => {
  expect(keyText(key)).toBe(text);
});

test.each([
  [undefined],
  [null],
  [''],
  [true],
  [Number.NaN],
  [Infinity],
  [Symbol('secret')],
  [{ id: 'secret' }],
  [Promise.resolve('secret')],
  [() => 'secret'],
  [[]],
  [['secret', '']],
  [['secret', undefined]],
  [['secret', ['secret']]],
  [new Array(2)],
  [JSON.parse(JSON.stringify(address))],
])('%o is not a key, and is not quoted', (key) => {
  expect(messageOf(() => keyText(key), 'INVALID_ARGUMENT')).not.toMatch(/secret|192/);
});

test("the length limit counts the user's characters, not their encoding", () => {
  for (const make of [(n) => 'x'.repeat(n), (n) => '"'.repeat(n), (n) => ['"'.repeat(n - 2), 10]]) {
    expect(keyText(make(16_384)).length).toBeGreaterThanOrEqual(16_384);
    expect(messageOf(() => keyText(make(16_385)), 'INVALID_ARGUMENT')).toMatch(
      /^A key must be at most 16,384 [\w .]+$/,
    );
  }
});

test("different keys never share a text, even one spelt as another's text", () => {
  const unit = fc.constantFrom(...'"#@[],\\:a1', '","', '192.0.2.1', '\ud800', '\ud801', '\ufffd', '\\ud800');
  const part = fc.oneof(fc.string({ unit, minLength: 1, maxLength: 3 }), fc.nat(11), fc.constant(address));
  const identityOfPart = (value) => (value === address ? { address: true } : String(value));
  const identityOf = (key) => JSON.stringify(Array.isArray(key) ? key.map(identityOfPart) : identityOfPart(key));

  const owners = new Map();
  const keys = fc.sample(fc.oneof(part, fc.array(part, { minLength: 1, maxLength: 3 })), SEEDED);
  for (const key of keys.flatMap((key) => [key, keyText(key), [keyText(key)], [keyText(key).slice(2, -2) || 'a']])) {
    const text = keyText(key);
    expect(owners.get(text) ?? identityOf(key)).toBe(identityOf(key));
    expect(text[0]).not.toBe('#');
    owners.set(text, identityOf(key));
  }
  expect(owners.size).toBeGreaterThan(2000);
});

test('any value gives a text or a HeadgateError', () => {
  const anything = fc.anything({ withBigInt: true, withBoxedValues: true, withNullPrototype: true, withSet: true });
  fc.assert(
    fc.property(anything, (key) => {
      const { value, error } = attempt(() => keyText(key));
      return error ? error.code === 'INVALID_ARGUMENT' : typeof value === 'string' && value !== '';
    }),
    SEEDED,
  );
});
