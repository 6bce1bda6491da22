import { expect, it } from 'vitest';
import { KeySet } from '../../src/limiter/key-set.ts';
import { collect, keysNamed, labelsOf } from '../support/listing.js';
import { expectError, rejectionOf, setup } from './support.js';

function filled(keys) {
  const { limiter } = setup({ limits: '5/min' });
  for (const key of keys) limiter.tryConsumeSync(key);
  return limiter;
}

it.each([
  ['blocked', /state/],
  [{ state: 'banned' }, /state.*blocked/],
  [{ status: 'blocked' }, /status.*state/],
  [{ tier: 'gold' }, /gold/],
  [{ limits: '100' }, /100/],
])('rejects options %#, even with no keys', async (options, mentions) => {
  const listing = filled([]).list(options);
  expectError(await rejectionOf(() => collect(listing)), 'INVALID_ARGUMENT', mentions);
});

it('lets the event loop turn, even while it finds nothing to give', async () => {
  const limiter = filled(keysNamed('user', 2000));
  let turns = 0;
  let immediate = setImmediate(function turn() {
    turns++;
    immediate = setImmediate(turn);
  });
  expect(await labelsOf(limiter, { state: 'blocked' })).toEqual([]);
  clearImmediate(immediate);
  expect(turns).toBeGreaterThanOrEqual(10);
});

it('gives each key once when the store spreads its keys over more maps on the way', async () => {
  const keys = keysNamed('old', 1000);
  const limiter = filled(keys);
  const labels = [];
  for await (const { label } of limiter.list()) {
    if (labels.push(label) === 200) for (const key of keysNamed('new', 17_000)) limiter.tryConsumeSync(key);
  }
  expect(labels.filter((label) => label.startsWith('old')).sort()).toEqual(keys);
});

it('ends though new keys come faster than it lists them', async () => {
  const limiter = filled(keysNamed('old', 300));
  let count = 0;
  for await (const { label } of limiter.list()) {
    for (const end of 'ab') limiter.tryConsumeSync(label + end);
    if (++count > 1000) break;
  }
  expect(count).toBe(300);
});

it('tells apart keys that are much alike, and knows each again', () => {
  const keys = Array.from({ length: 100_000 }, (_, index) => [
    `user${index}`,
    `${String.fromCharCode(index % 317, Math.floor(index / 317))}same end`,
  ]).flat();
  const listed = new KeySet();
  const countNew = () => keys.filter((key) => listed.add(key)).length;
  expect([countNew(), countNew()]).toEqual([keys.length, 0]);
});
