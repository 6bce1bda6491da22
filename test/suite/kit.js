import { createLimiter, fixedWindow, gcra, manualClock, slidingLog, slidingWindow, tokenBucket } from 'headgate';
import { expect } from 'vitest';

/** A midnight, so windows aligned to the epoch start here. */
export const START = 1_799_020_800_000;
export const DAY = 86_400_000;

/** Every rate algorithm, as a function that makes "`limit` per `per`". */
export const RATES = {
  slidingWindow: (limit, per) => slidingWindow({ limit, per }),
  slidingLog: (limit, per) => slidingLog({ limit, per }),
  fixedWindow: (limit, per) => fixedWindow({ limit, per }),
  'first-call window': (limit, per) => fixedWindow({ limit, per, align: 'first-call' }),
  tokenBucket: (limit, per) => tokenBucket({ capacity: limit, refill: limit || 1, per }),
  'stepped bucket': (limit, per) => tokenBucket({ capacity: limit, refill: limit || 1, per, stepped: true }),
  gcra: (limit, per) => gcra({ limit, per }),
};
export const EACH_RATE = Object.entries(RATES);

export const countAllowed = (decisions) => decisions.filter((decision) => decision.allowed).length;

/** Makes `count` calls in one turn of the event loop. */
export const atOnce = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)));

export const nextTurn = () => new Promise((resolve) => setImmediate(resolve));

/** Shows how a promise stands without waiting for it. */
export function watch(promise) {
  const watched = { state: 'pending' };
  watched.done = promise.then(
    (value) => Object.assign(watched, { state: 'resolved', value }),
    (error) => Object.assign(watched, { state: 'rejected', error }),
  );
  return watched;
}

export function makeKit(makeStore, isCluster) {
  async function setup(options) {
    const clock = manualClock(START);
    const store = await makeStore({ clock });
    // 'throw', so that the local fallback can never pass a test in the store's place.
    const limiterOf = (more) => createLimiter({ name: 'test', store, onStoreError: 'throw', ...more });
    const limiter = limiterOf(options);
    return {
      clock,
      store,
      limiter,
      limiterOf,
      at: (ms) => clock.set(START + ms),
      used: async (key = 'k', callOptions) => (await limiter.peek(key, callOptions)).limits.map(({ used }) => used),
      /** Lets waiters hear from the store and go back to sleep: calls on a key are answered in order. */
      async quiet(key = 'k') {
        for (let trip = 0; trip < 3; trip++) {
          await limiter.peek(key);
          await nextTurn();
        }
      },
    };
  }

  /** Runs rows of [time, cost or call options, expected fields] on one key. */
  async function timeline(limits, rows, options) {
    const { limiter, at } = await setup({ limits, ...options });
    for (const [index, [ms, call, expected]] of rows.entries()) {
      at(ms);
      const decision = await limiter.tryConsume('k', typeof call === 'number' ? { cost: call } : call);
      expect(decision, `row ${index}, at ${ms} ms`).toMatchObject(expected);
    }
  }

  return { makeStore, isCluster, setup, timeline };
}
