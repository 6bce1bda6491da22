import { expect, it } from 'vitest';
import { Cache } from '../../src/limits/cache.ts';

const keysOf = (count, prefix = 'k') => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

/** How many of a stream of keys are kept. Asking for one would move it, so each is asked of a cache of its own. */
function keptOf(keys, makeCache) {
  return keys.filter((wanted) => {
    const cache = makeCache();
    for (const key of keys) cache.set(key, key);
    return cache.get(wanted) === wanted;
  });
}

it.each([99, 100, 101, 170, 200])('of a stream of %i keys, keeps the last, from half its bound to all', (count) => {
  const kept = keptOf(keysOf(count), () => new Cache(40));
  expect(kept.length).toSatisfy((length) => length >= 20 && length <= 40);
  expect(kept).toEqual(keysOf(count).slice(-kept.length));
});

it('counts by weight', () => {
  expect(keptOf(keysOf(100), () => new Cache(40, () => 10))).toEqual(keysOf(100).slice(-4));
});

it('keeps what is in regular use through a stream of new keys', () => {
  const cache = new Cache(40);
  const regulars = keysOf(10, 'regular');
  for (const key of regulars) cache.set(key, key);
  for (const key of keysOf(500)) {
    cache.set(key, key);
    expect(regulars.map((each) => cache.get(each))).toEqual(regulars);
  }
});
