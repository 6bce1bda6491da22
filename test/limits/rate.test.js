import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkLimit } from '../../src/limits/limit.ts';
import { parseRates } from '../../src/limits/rate.ts';
import { attempt, messageOf, SEEDED } from './support.js';

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const parse = (text) => parseRates(text, 'INVALID_CONFIG');

test.each([
  ['100/min', 100, MINUTE],
  ['100/MIN', 100, MINUTE],
  ['5/15m', 5, 15 * MINUTE],
  [' 5 / 15 Minutes ', 5, 15 * MINUTE],
  ['100 per minute', 100, MINUTE],
  ['100 Requests Per Minute', 100, MINUTE],
  ['3 attempts every 2 hours', 3, 2 * HOUR],
  ['3 tries in 10 min', 3, 10 * MINUTE],
  ['60 an hour', 60, HOUR],
  ['5 times a day', 5, DAY],
  ['10 req/s', 10, SECOND],
  ['10r/s', 10, SECOND],
  ['10 msgs/sec', 10, SECOND],
  ['10 rps', 10, SECOND],
  ['30k TPM', 30_000, MINUTE],
  ['1,000/hour', 1000, HOUR],
  ['1_000_000/h', 1e6, HOUR],
  ['1 000/h', 1000, HOUR],
  ['10k/day', 10_000, DAY],
  ['1.1K/D', 1100, DAY],
  ['2M tokens/min', 2e6, MINUTE],
  ['1.5 million per week', 1.5e6, 7 * DAY],
  ['1/1.5s', 1, 1500],
  ['1/ms', 1, 1],
  ['0/s', 0, SECOND],
  ['100000000000000/400d', 1e14, 400 * DAY],
])('%j is %d per %d ms', (text, limit, per) => {
  expect(parse(text)).toEqual([{ algorithm: 'slidingWindow', limit, per }]);
});

test.each(['10/s; 1,000/min', '10/s;1000/min;', '10/s,1,000/min', '10 a second and 1000 a minute', '10/s\n1k/m'])(
  '%j is two rates',
  (text) => {
    expect(parse(text)).toMatchObject([
      { limit: 10, per: SECOND },
      { limit: 1000, per: MINUTE },
    ]);
  },
);

test.each([
  ['1.000/h', 'write 1000'],
  ['1.000.000/h', 'write 1000000'],
  ['1.500k/h', 'thousands or a fraction'],
  ['5/M', "'min'"],
  ['5/15M', "'min'"],
  ['5/month', "'30d'"],
  ['5 per year', "'365d'"],
  ['100', "'100/min'"],
  ['100/60', "'60s' or '60ms'"],
  ['1.5/s', "'3/2s'"],
  ['1,5/s', 'whole number'],
  ['10,00/s', 'whole number'],
  ['0,500/s', 'whole number'],
  ['10 MB/s', "'100/min'"],
  ['1e3/s', "'100/min'"],
  ['-10/s', "'100/min'"],
  ['10/s 100/min', 'not a duration'],
  ['10/s; 100', "'100/min'"],
  ['10/constructor', 'not a unit'],
  ['10/0s', 'from 1ms to 400d'],
  ['10/401d', 'from 1ms to 400d'],
  ['100000000000001/s', '10^14'],
  ['', "'100/min'"],
  [';', "'100/min'"],
])('%j is an error that says %j', (text, advice) => {
  expect(messageOf(() => parse(text), 'INVALID_CONFIG')).toContain(advice);
});

test('a huge text gets a short message', () => {
  expect(messageOf(() => parse(`1${' '.repeat(1e6)}1/s`), 'INVALID_CONFIG').length).toBeLessThan(300);
});

test('any text gives valid limits or a HeadgateError', () => {
  const piece = (...units) => fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength: 3 });
  const nearRate = fc
    .tuple(piece(...'0159.,k', '000'), fc.constantFrom('/', ' per ', ' r/', ''), piece(...'15.;smhdM', 'ms'))
    .map((pieces) => pieces.join(''));
  let read = 0;
  fc.assert(
    fc.property(fc.oneof(nearRate, fc.string({ unit: 'binary' })), (text) => {
      for (const limit of attempt(() => parse(text)).value ?? []) {
        read++;
        expect(checkLimit(limit, 'INVALID_CONFIG')).toEqual(limit);
      }
    }),
    SEEDED,
  );
  expect(read).toBeGreaterThan(20);
});
