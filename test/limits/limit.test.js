import { expect, test } from 'vitest';
import { concurrency, fixedWindow, gcra, slidingLog, slidingWindow, tokenBucket } from '../../src/limits/limit.ts';
import { messageOf } from './support.js';

const FUNCTIONS = { concurrency, fixedWindow, gcra, slidingLog, slidingWindow, tokenBucket };
const rate = { limit: 5, per: '1s' };
const bucket = { capacity: 5, refill: 1, per: '1s' };

test.each([
  ['slidingWindow', rate, { limit: 5, per: 1000 }],
  ['slidingWindow', { ...rate, precision: '1s' }, { limit: 5, per: 1000, precision: 1000 }],
  ['slidingLog', { limit: 1e14, per: '400d' }, { limit: 1e14, per: 34_560_000_000 }],
  ['fixedWindow', { ...rate, align: 'first-call' }, { limit: 5, per: 1000, align: 'first-call' }],
  [
    'tokenBucket',
    { ...bucket, stepped: true, align: 'epoch' },
    { ...bucket, per: 1000, stepped: true, align: 'epoch' },
  ],
  ['tokenBucket', { capacity: 0, refill: 1, per: 1 }, { capacity: 0, refill: 1, per: 1 }],
  ['tokenBucket', { capacity: 3653, refill: 1, per: '1d' }, { capacity: 3653, refill: 1, per: 86_400_000 }],
  ['gcra', { ...rate, burst: undefined }, { limit: 5, per: 1000 }],
  ['gcra', { limit: 400_000, per: 1000, burst: 1 }, { limit: 400_000, per: 1000, burst: 1 }],
  ['gcra', { limit: 0, per: 1000, burst: 0 }, { limit: 0, per: 1000, burst: 0 }],
  ['concurrency', { limit: 2, lease: '10s' }, { limit: 2, lease: 10_000 }],
])('%s(%j) is plain data, which it accepts in turn', (algorithm, options, fields) => {
  const limit = FUNCTIONS[algorithm](options);
  expect(limit).toStrictEqual({ algorithm, ...fields });
  expect(FUNCTIONS[algorithm](JSON.parse(JSON.stringify(limit)))).toStrictEqual(limit);
});

test.each([
  ['slidingWindow', { ...rate, limit: -10 }, /^limit must be a whole number from 0 to 10\^14, but is -10/],
  ['slidingWindow', { ...rate, limit: '100' }, /Write limit: 100/],
  ['slidingWindow', { ...rate, limit: 1e14 + 1 }, /^limit/],
  ['slidingWindow', { ...rate, limit: 2.5 }, /Round it/],
  ['slidingWindow', { ...rate, per: 0 }, /^per is 0, but must be from 1ms to 400d/],
  ['slidingWindow', { ...rate, precision: '2s' }, /^precision .* from 1ms to 1s/],
  ['slidingWindow', { limit: 5, windowMs: 60_000 }, /'windowMs'. Write per/],
  ['slidingWindow', '5/s', /takes an object of options/],
  ['slidingLog', undefined, /takes an object of options/],
  ['slidingLog', { limit: 5 }, /^per is undefined/],
  ['slidingLog', { ...rate, algorithm: 'gcra' }, /no option 'algorithm'/],
  ['fixedWindow', { ...rate, align: 'first' }, /'epoch', 'first-call'/],
  ['tokenBucket', { ...bucket, refill: 5 / 60 }, /refill: 5, per: '1m'/],
  ['tokenBucket', { ...bucket, refill: 0 }, /^refill .* from 1/],
  ['tokenBucket', { ...bucket, stepped: 'yes' }, /true or false/],
  ['tokenBucket', { ...bucket, align: 'epoch' }, /stepped: true/],
  ['tokenBucket', rate, /'limit'. Write capacity/],
  ['tokenBucket', { capacity: 3654, refill: 1, per: '1d' }, /10 years/],
  ['tokenBucket', { capacity: 91, refill: 10, per: '400d', stepped: true }, /10 years/],
  ['gcra', { ...rate, burst: 1e14 }, /10 years/],
  ['gcra', { ...rate, limit: 0, burst: 1 }, /raise limit/],
  ['concurrency', { limit: 1, lease: 0 }, /^lease/],
  ['concurrency', rate, /no option 'per'/],
])('%s(%j) is an error', (algorithm, options, advice) => {
  expect(messageOf(() => FUNCTIONS[algorithm](options), 'INVALID_CONFIG')).toMatch(advice);
});
