import { createLimiter } from 'headgate';
import { expect, it } from 'vitest';
import { expectError, setup, thrownBy } from './support.js';

it.each([
  [{ blockFor: [] }, /must list 1 to 100 durations, but has 0\. Write, for example, blockFor: \['1m'/],
  [{ blockFor: Array(101).fill('1m') }, /but has 101/],
  [{ blockFor: Array(2 ** 32 - 1) }, /but has 4294967295/],
  [{ blockFor: Array(2) }, /^blockFor\[0\]/],
  [{ blockFor: ['1m', 'soon'] }, /^blockFor\[1\]/],
  [{ blockFor: ['1m', 0] }, /^blockFor\[1\]/],
  [{ blockFor: [-1] }, /^blockFor\[0\]/],
  [{ blockFor: ['1m', null] }, /^blockFor\[1\]/],
  [{ blockFor: [['1m']] }, /^blockFor\[0\]/],
  [{ blockFor: new Set(['1m']) }, /^blockFor/],
  [{ blockFor: ['1m'], forgetAfter: 'later' }, /^forgetAfter/],
  [{ blockFor: ['1m'], forgetAfter: -1 }, /^forgetAfter/],
  [{ blockFor: ['1m'], forgetAfter: null }, /^forgetAfter/],
  [{ forgetAfter: '1d' }, /forgetAfter is for blocks that grow.*blockFor: \['1m'/],
])('row %# of bad options is an error that names the option', (options, message) => {
  expectError(
    thrownBy(() => createLimiter({ limits: '1/min', ...options })),
    'INVALID_CONFIG',
    message,
  );
});

it('keeps its own copy of the list, which may end with a block for ever', () => {
  const blockFor = ['1m', Infinity];
  const { limiter, clock } = setup({ limits: '1/s', blockFor });
  blockFor.fill(1);
  const waits = [0, 1].map(() => {
    clock.advance('1m');
    limiter.tryConsumeSync('k');
    return limiter.tryConsumeSync('k').retryAfterMs;
  });
  expect(waits).toEqual([60_000, Infinity]);
});
