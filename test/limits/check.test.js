import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { checkOptions, describe } from '../../src/limits/check.ts';
import { messageOf } from './support.js';

const KNOWN = ['limits', 'tiers', 'name', 'blockFor', 'key', 'maxWait'];
const check = (options) => checkOptions(options, KNOWN, 'setUp', 'INVALID_CONFIG');

test.each([
  ['windowMs', 'limits'],
  ['max', 'limits'],
  ['points', 'limits'],
  ['duration', 'limits'],
  ['keyGenerator', 'key'],
  ['keyPrefix', 'name'],
  ['blockDuration', 'blockFor'],
  ['blockfor', 'blockFor'],
  ['maxWaitMs', 'maxWait'],
  ['tier', 'tiers'],
  ['teirs', 'tiers'],
  ['limts', 'limits'],
  ['Limits', 'limits'],
])('for the option %s, the message names %s', (theirs, ours) => {
  expect(messageOf(() => check({ [theirs]: 1 }), 'INVALID_CONFIG')).toContain(`'${theirs}'. Write ${ours} instead`);
});

test("where keys are an argument, the message for another library's key function says so", () => {
  const action = () => checkOptions({ keyGenerator() {} }, ['limits'], 'createLimiter', 'INVALID_CONFIG');
  expect(messageOf(action, 'INVALID_CONFIG')).toContain('tryConsume(key)');
});

test.each(['colour', 'constructor', '__proto__'])('for the option %s, the message lists the known ones', (option) => {
  expect(messageOf(() => check({ [option]: 1 }), 'INVALID_CONFIG')).toBe(
    `setUp has no option '${option}'. The options are ${KNOWN.join(', ')}.`,
  );
});

test.each([[null], [5], ['secret'], [[]], [new Map()], [Promise.resolve({})], [() => {}]])(
  '%o is not options',
  (value) => {
    const message = messageOf(() => check(value), 'INVALID_CONFIG');
    expect(message).toContain('takes an object of options');
    expect(message).not.toContain('secret');
  },
);

test('options may have no prototype, or come from another realm', () => {
  expect(() => check(Object.assign(Object.create(null), { name: 'a' }))).not.toThrow();
  expect(() => check(runInNewContext('({ name: "a" })'))).not.toThrow();
});

test('a described value is one short line', () => {
  expect(describe('a\nb')).toBe("'a\\nb'");
  expect(describe('a'.repeat(1000))).toHaveLength(65);
  expect([Symbol('s'), 5n, Object.create(null)].map(describe)).toEqual(['a symbol', '5n', 'an object']);
});
