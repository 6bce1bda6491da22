import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatDuration, parseDuration } from '../../src/limits/duration.ts';
import { attempt, messageOf, SEEDED } from './support.js';

const parse = (value, range) => parseDuration(value, 'wait', 'INVALID_ARGUMENT', range);

test.each([
  [0, 0],
  [-0, 0],
  [1500, 1500],
  ['500ms', 500],
  ['1,500 MS', 1500],
  ['1.5s', 1500],
  ['1.001s', 1001],
  ['.5s', 500],
  ['1.1h', 3_960_000],
  ['15 min', 900_000],
  ['15m', 900_000],
  [' 1 Hour ', 3_600_000],
  ['1h30m', 5_400_000],
  ['1 min 30 secs', 90_000],
  ['7d', 604_800_000],
  ['2 weeks', 1_209_600_000],
])('%j is %d ms', (value, ms) => {
  expect(parse(value)).toBe(ms);
});

test.each([
  ['1000', "'1000s' or '1000ms'"],
  ['5M', "'min'"],
  ['1 month', "'30d'"],
  ['1y', "'365d'"],
  ['3 fortnights', 'not a unit'],
  ['0.0005s', 'whole milliseconds'],
  ['1.000ms', 'whole milliseconds'],
  [0.5, "'0.5s'"],
  ['1,5s', 'not a duration'],
  ['1h30', 'not a duration'],
  ['1s1s', 'not a duration'],
  ['1e3s', 'not a unit'],
  ['.s', 'not a duration'],
  ['-1s', 'not a duration'],
  ['', 'not a duration'],
  [-1, 'from 0ms to 100 years'],
  ['40000d', 'from 0ms to 100 years'],
  [Infinity, 'from 0ms to 100 years'],
  [Number.NaN, 'must be a duration'],
  [undefined, 'must be a duration'],
  [new Date(0), 'Date'],
])('%j is an error that says %j', (value, advice) => {
  const message = messageOf(() => parse(value), 'INVALID_ARGUMENT');
  expect(message).toMatch(/^wait /);
  expect(message).toContain(advice);
});

test('a range holds at both ends', () => {
  const range = { minMs: 1, maxMs: 1000 };
  expect([1, '1s'].map((value) => parse(value, range))).toEqual([1, 1000]);
  for (const value of [0, 1001]) expect(() => parse(value, range)).toThrow('from 1ms to 1s');
});

test('an endless range admits Infinity, but no finite time too large to add to a clock', () => {
  expect(parse(Infinity, { maxMs: Infinity })).toBe(Infinity);
  expect(() => parse(1e300, { maxMs: Infinity })).toThrow('or Infinity');
});

test('a formatted duration reads back as itself', () => {
  const durations = fc.tuple(fc.nat(30_000), fc.constantFrom(1, 1000, 60_000, 3_600_000, 86_400_000));
  fc.assert(
    fc.property(durations, ([count, unitMs]) => parse(formatDuration(count * unitMs)) === count * unitMs),
    SEEDED,
  );
});

test('any value gives whole milliseconds or a HeadgateError', () => {
  const nearDuration = fc.string({ unit: fc.constantFrom(...'0159.,_ -', 'ms', 's', 'm', 'h', 'd'), maxLength: 5 });
  fc.assert(
    fc.property(fc.oneof(nearDuration, fc.anything({ withBigInt: true, withNullPrototype: true })), (input) => {
      const { value, error } = attempt(() => parse(input));
      return error !== undefined || (Number.isSafeInteger(value) && value >= 0);
    }),
    SEEDED,
  );
});
