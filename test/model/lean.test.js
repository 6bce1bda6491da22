// The lean paths decide plain calls without the general rules: `spendNow` in memory, and lua/lean/ on Redis, which takes
// runs of them on many keys in one batch. Here both are compared with memory's general path, where a label sends a call.
// lean-branches.test.js compares them with the model, and sees that no branch is left out.
import { createLimiter, fixedWindow, gcra, manualClock, memoryStore, slidingWindow, tokenBucket } from 'headgate';
import { expect } from 'vitest';
import { limiterOn, test } from '../redis/harness.js';
import { randomFor, runs } from './random.js';

const window = fixedWindow({ limit: 30, per: 1000 });
const sliding = slidingWindow({ limit: 40, per: 1200, precision: 50 });
const bucket = tokenBucket({ capacity: 20, refill: 7, per: 300 });
const PLANS = {
  'a fixed window': { window },
  'a first-call window': { window: { ...window, align: 'first-call' } },
  'a sliding window': { sliding },
  'a bucket': { bucket },
  'a stepped bucket': { bucket: { ...bucket, stepped: true } },
  'three fixed windows': {
    window,
    longer: fixedWindow({ limit: 70, per: 3000 }),
    day: { ...window, limit: 500, per: '1d' },
  },
  'one of each': {
    sliding,
    window,
    spaced: gcra({ limit: 25, per: 700 }),
    longer: { ...sliding, limit: 90, per: 4000 },
  },
};

test.for(Object.keys(PLANS))(
  'the lean paths agree with the general one: %s',
  { timeout: runs(60_000) },
  async (name, { client }) => {
    const random = randomFor(Object.keys(PLANS).indexOf(name));
    const clock = manualClock(1_800_000_000_000);
    const options = { limits: PLANS[name] };
    const inMemory = () => createLimiter({ ...options, store: memoryStore({ clock }) });
    const [general, ...lean] = [inMemory(), inMemory(), limiterOn(client, options, { clock })];
    const allowed = new Set();
    let held = [];

    for (let turn = 0; turn < runs(150); turn++) {
      clock.advance(random.pick([0, 0, 1, 20, 60, 200, 1500]));
      const method = random.pick(['tryConsume', 'tryConsume', 'tryAcquire']);
      const cost = random.pick([undefined, undefined, 3, 9]);
      const keys = Array.from({ length: random.pick([1, 10, 80]) }, () => random.int(0, 39));
      const callAll = (limiter, callOptions) => Promise.all(keys.map((key) => limiter[method](key, callOptions)));
      const [expected, ...found] = await Promise.all([
        callAll(general, { cost, label: 'general' }),
        ...lean.map((limiter) => callAll(limiter, cost && { cost })),
      ]);
      const figuresOf = (decisions) =>
        decisions.map((each) => [{ ...each }, each.limits.map(({ limiter, ...rest }) => rest)]);
      for (const decisions of found) expect(figuresOf(decisions), `turn ${turn}`).toEqual(figuresOf(expected));
      for (const decision of expected) allowed.add(decision.allowed);

      if (method !== 'tryAcquire') continue;
      await Promise.all(held.map((permit) => permit.refund()));
      held = [expected, ...found].flatMap((permits) => permits.filter((_, index) => index % 3 === 0));
    }
    expect(allowed).toEqual(new Set([true, false]));
  },
);
