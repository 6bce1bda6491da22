// Scenarios that fill one key until the stores keep it in their other forms: trees, holes and caps.
import { familyOf, RATE_KINDS, START } from './scenarios.js';

const on = (method, options) => ({ method, limiter: 0, args: ['a', options] });

/** Collects turns, and numbers their permits. */
class Timeline {
  at = START;
  turns = [];
  nextId = 0;

  add(calls) {
    this.turns.push({ at: this.at, calls });
  }

  acquire(options) {
    return { ...on('tryAcquire', options), id: this.nextId++ };
  }
}

/** Takes about `size` places on mixed leases, which are released, renewed, or left to lapse all at once. */
export function placesScenario(random, size) {
  const limit = random.pick([size >> 1, size, 4 * size]);
  const tierOf = (lease) => ({ x: { algorithm: 'concurrency', limit, lease } });
  const tiers = { short: tierOf(3000), medium: tierOf(10_000), long: tierOf(60_000) };
  const line = new Timeline();
  const someCount = () => random.pick([1, 70, size >> 3, size >> 2]);
  const release = (permit) => ({ method: 'release', permit });
  const steps = {
    take() {
      const choices = random.pick([['short'], ['long'], Object.keys(tiers)]);
      line.add(random.list(1, someCount(), () => line.acquire({ tier: random.pick(choices) })));
    },
    releaseSome: () => line.add(random.list(1, someCount(), () => release(random.int(0, line.nextId)))),
    releaseRun() {
      const first = random.int(0, line.nextId);
      line.add(random.list(1, someCount(), (index) => release(first + index)));
    },
    renew: () => line.add([{ method: 'runTimers', args: [random.pick([500, 1000, 4000, 20_000])] }]),
    lapse: () => (line.at += random.pick([2999, 3000, 10_000, 59_000, 60_000])),
    goBack: () => (line.at -= random.pick([1, 2000, 2001, 5000, 100_000])),
    reset: () => line.add([on('reset')]),
  };
  while (line.nextId < size) {
    line.at += random.int(0, 50);
    steps.take();
  }
  for (let step = 0; step < 40; step++) {
    line.at += random.pick([0, 1, random.int(0, 700)]);
    steps[random.weighted({ take: 16, releaseSome: 6, releaseRun: 6, renew: 4, lapse: 5, goBack: 5, reset: 1 })]();
    line.add([on('peek')]);
  }
  return { limiters: [{ name: 'places', limits: tiers.medium, tiers }], turns: line.turns };
}

/** Makes about `size` entries in a log or a fine window, most of them refunded in long runs that overlap later ones. */
export function holesScenario(random, size) {
  const isLog = random.chance(0.6);
  const per = size * random.pick([2, 8]) + 10_000;
  const limit = 4 * size;
  const x = isLog ? { algorithm: 'slidingLog', limit, per } : { algorithm: 'slidingWindow', limit, per, precision: 1 };
  const line = new Timeline();
  const refund = (permit) => ({ method: 'refund', permit });
  let held = [];

  function take(count, keptShare, overlap) {
    for (let left = count; left > 0; ) {
      line.at += random.int(1, 2);
      const calls = random.list(1, isLog ? 24 : 1, () => line.acquire(random.chance(0.1) ? { label: 'note' } : {}));
      left -= calls.length;
      held.push(...calls.filter(() => !random.chance(keptShare)).map(({ id }) => id));
      line.add([...calls, ...held.splice(0, Math.max(0, held.length - overlap)).map(refund)]);
    }
  }
  const steps = {
    overlap: () => take(random.int(1, size >> 2), random.pick([0, 0, 0.002, 0.05]), random.pick([1, 20, 300, size])),
    keep: () => take(random.int(1, size >> 3), 1, size),
    refundHeld() {
      line.add((random.chance(0.5) ? held : held.reverse()).map(refund));
      held = [];
    },
    refundRun() {
      const last = line.nextId - random.pick([1, random.magnitude(size)]);
      line.add(random.list(1, size >> 2, (index) => refund(last - index)));
    },
    expireSome: () => (line.at = random.pick(line.turns).at + per),
    goBack: () => (line.at -= random.pick([2001, 2500, 2001 + random.magnitude(per)])),
    // A batch that has done much already leaves a cap, however few entries the jump moves.
    goBackBusy() {
      line.at -= random.pick([2001, 2500]);
      line.add([...random.list(5, 40, () => on('history', { max: 40 })), on('block', 1)]);
    },
    pause: () => (line.at += random.int(2000, 3000)),
  };

  line.add([on('tryConsume')]);
  take(size >> 1, random.pick([0, 0.5, 1]), 10);
  while (line.nextId < 2 * size) {
    const weights = { overlap: 5, keep: 2, refundHeld: 2, refundRun: 2, expireSome: 1, goBack: 3, goBackBusy: 1 };
    steps[random.weighted({ ...weights, pause: 2 })]();
    const page = random.chance(0.3) ? {} : { max: random.magnitude(size), offset: random.magnitude(size) - 1 };
    line.add([on('peek', { cost: limit - random.magnitude(size) + 1 }), on('history', page)]);
  }
  return { limiters: [{ name: 'holes', limits: { x } }], turns: line.turns };
}

/** Calls one key under ever more limits, while some of them end, until it is refused more. */
export function manyLimitsScenario(random) {
  const families = random.list(6, 6, () => familyOf(random, { kinds: [...RATE_KINDS, 'concurrency'] }));
  const line = new Timeline();
  const known = [];
  function newLimit() {
    const limit = random.pick(families)();
    known.push([`n${known.length}`, limit.per && random.chance(0.9) ? { ...limit, per: 600_000 } : limit]);
    return known.at(-1);
  }
  const someLimits = () =>
    Object.fromEntries(
      random.list(1, 3, () => (known.length > 0 && random.chance(0.3) ? random.pick(known) : newLimit())),
    );
  const calls = {
    tryAcquire: () => line.acquire({ limits: someLimits() }),
    peek: () => on('peek', { limits: someLimits() }),
    refund: () => ({ method: 'refund', permit: random.int(0, line.nextId) }),
    joint: () => ({
      method: 'tryAcquireAll',
      entries: ['b', 'a'].map((key) => ({ limiter: 0, key, ...(key === 'a' && { limits: someLimits() }) })),
    }),
  };
  while (known.length < 520) {
    line.at += random.pick([0, 1, 1, 30, 300]);
    line.add(random.list(1, 4, () => calls[random.weighted({ tryAcquire: 12, peek: 1, refund: 1, joint: 1 })]()));
  }
  const limits = { x: { algorithm: 'fixedWindow', limit: 1000, per: 600_000 } };
  return { limiters: [{ name: 'many', limits }], turns: line.turns };
}
