// The calls of the leading case. They are seeded, so every library gets the same ones.
import { randomFrom } from './random.js';

export const CALLS_PER_SECOND = 5000;
/** Units a minute. */
export const TIERS = { free: 100, pro: 1_000_000 };

const KEY_COUNT = 100_000;
/** The busiest keys. No other comes near the free tier's limit. */
const PRO_KEY_COUNT = 5000;
const MAX_COST = 5;
const REFUSED_ONE_IN = 20;

/** Free keys that go on calling after their allowance is spent. */
export const SPENT_KEYS = Array.from({ length: 25 }, (_, index) => `spent${index}`);
/** A key that is called a few times in every second. */
export const CHECKED = { key: 'user50', tier: 'pro' };

/** Gives the function that makes the next second's calls. */
export function callsBySecond() {
  const random = randomFrom(1);
  const below = (count) => Math.floor(random() * count);
  function nextCall(_, index) {
    const cost = 1 + below(MAX_COST);
    if (index % REFUSED_ONE_IN === 0)
      return { key: SPENT_KEYS[below(SPENT_KEYS.length)], tier: 'free', cost, isAllowed: false };
    // Zipf's law: a key's share of the calls falls as one over its rank.
    const rank = Math.floor(KEY_COUNT ** random());
    return { key: `user${rank}`, tier: rank <= PRO_KEY_COUNT ? 'pro' : 'free', cost, isAllowed: true };
  }
  return () => Array.from({ length: CALLS_PER_SECOND }, nextCall);
}
