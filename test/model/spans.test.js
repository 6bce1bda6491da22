// Giving back never creates allowance. Counting each call at its final cost, no span holds more than
// docs/algorithms.md and docs/settling.md say. It is judged from the answers alone, with no model.
import { createLimiter, manualClock } from 'headgate';
import { describe, expect, it } from 'vitest';
import { forEachRun, MEMORY, useRedis } from './play.js';
import { runs } from './random.js';
import { familyOf, RATE_KINDS, START } from './scenarios.js';

const BUCKET_KINDS = ['tokenBucket', 'stepped', 'gcra'];
const redis = useRedis();

const sizeOf = (limit) => limit.capacity ?? limit.burst ?? limit.limit;
const refillOf = (limit) => limit.refill ?? limit.limit;
const isBucket = ({ algorithm }) => algorithm === 'tokenBucket' || algorithm === 'gcra';

/** How long all of a limit takes to come back. */
function cycleMsOf(limit) {
  if (!isBucket(limit)) return limit.per;
  const periods = sizeOf(limit) / (refillOf(limit) || 1);
  return Math.max(1, Math.ceil((limit.stepped ? Math.ceil(periods) : periods) * limit.per));
}

/** The most that refunds can add to a span on a bucket. */
function savedUpBy(limit) {
  const size = sizeOf(limit);
  const isRoundedUp = limit.stepped && limit.refill < size;
  return size + (isRoundedUp ? Math.ceil(size / limit.refill) * limit.refill : size);
}

/** The most that the calls from `fromMs` to `toMs`, both included, may add up to. */
function boundOf(limit, fromMs, toMs, hasRefunds) {
  const { per, align } = limit;
  const starts =
    align === 'epoch' ? Math.floor(toMs / per) - Math.floor(fromMs / per) : Math.ceil((toMs - fromMs) / per);
  if (limit.algorithm === 'fixedWindow') return (1 + starts) * limit.limit;
  if (!isBucket(limit)) return (1 + Math.floor((toMs - fromMs) / per)) * limit.limit;
  const gained = limit.stepped ? starts * limit.refill : Math.floor(((toMs - fromMs) * refillOf(limit)) / per);
  return sizeOf(limit) + gained + (hasRefunds ? savedUpBy(limit) : 0);
}

/** The first span that is over the bound. One that starts with the key's first charge has had nothing saved up for it. */
function spanOverBound(limit, charges, hasRefunds) {
  for (const [first, { at: fromMs }] of charges.entries()) {
    let total = 0;
    for (const { at: toMs, cost } of charges.slice(first)) {
      total += cost;
      const bound = boundOf(limit, fromMs, toMs, hasRefunds && first > 0);
      if (total > bound) return { limit, fromMs, toMs, total, bound };
    }
  }
}

/** Keeps what it was charged and when, at each call's final cost. */
class Caller {
  charges = [];
  held = [];

  constructor(limiter, clock, limit) {
    Object.assign(this, { limiter, clock, limit });
  }

  async take(cost = Math.max(1, sizeOf(this.limit)), partial = true) {
    const permit = await this.limiter.tryAcquire('k', { cost, partial });
    if (!permit.allowed) return;
    this.charges.push({ at: this.clock.now(), cost: permit.granted, permit });
    this.held.push(this.charges.at(-1));
  }

  async giveBack(charge, cost = 0) {
    await (cost === 0 ? charge.permit.refund() : charge.permit.settle(cost));
    if (this.held.includes(charge)) charge.cost = cost;
    this.held = this.held.filter((each) => each !== charge);
  }

  /** Refunds each, and at once takes what has come back. */
  async swap(charges) {
    for (const charge of charges) await Promise.all([this.giveBack(charge), this.take()]);
  }
}

/** Takes permits and gives some back, in whole or part, in any order and sometimes twice. */
async function atRandom(caller, random) {
  const { per } = caller.limit;
  for (let step = 0; step < 80; step++) {
    caller.clock.advance(random.pick([0, 0, 1, random.magnitude(per), random.int(0, per >> 2)]));
    await caller.take(random.int(1, 4), random.chance(0.3));
    if (caller.charges.length === 0 || random.chance(0.5)) continue;
    const charge = random.pick(caller.charges.slice(-random.magnitude(40)));
    await caller.giveBack(charge, random.int(0, charge.cost));
  }
}

/** Takes all that comes for several cycles, and then cashes it in at one moment. It may keep its permits young. */
async function hoarding(caller, random) {
  const cycleMs = cycleMsOf(caller.limit);
  const stepsPerCycle = random.int(2, 3);
  const stepMs = Math.max(1, Math.ceil(cycleMs / stepsPerCycle) - 1);
  const swapAgeMs = random.pick([1, 1, cycleMs - stepMs, Infinity]);
  const inOrder = random.pick([(list) => [...list], (list) => list.toReversed()]);
  // The first charge is kept: a refund that fills a bucket makes every other permit on it worthless.
  await caller.take();
  caller.held = [];
  for (let step = 0; step < 5 * stepsPerCycle; step++) {
    caller.clock.advance(stepMs);
    await caller.take();
    await caller.swap(inOrder(caller.held.filter(({ at }) => caller.clock.now() - at >= swapAgeMs)));
  }
  await caller.swap(inOrder(caller.held));
}

async function withoutRefunds(caller, random) {
  for (let step = 0; step < 30; step++) {
    caller.clock.advance(random.int(0, cycleMsOf(caller.limit) >> random.int(0, 3)));
    await caller.take();
  }
}

describe.each([
  { ...MEMORY, count: 24 },
  { name: redis.name, makeStore: redis.makeStore, count: 4 },
])('$name', { timeout: runs(60_000) }, ({ makeStore, count }) => {
  function setup(limits) {
    const clock = manualClock(START);
    return { clock, limiter: createLimiter({ name: 'p', limits, store: makeStore({ clock }), onStoreError: 'throw' }) };
  }

  async function expectWithinBound(kind, behave) {
    let spent = 0;
    await forEachRun(runs(count), async (random, where) => {
      const limit = familyOf(random, { kinds: [kind] })();
      const { limiter, clock } = setup(limit);
      const caller = new Caller(limiter, clock, limit);
      await behave(caller, random);
      expect(spanOverBound(limit, caller.charges, behave !== withoutRefunds), where).toBeUndefined();
      for (const { cost } of caller.charges) spent += cost;
    });
    expect(spent).toBeGreaterThan(0);
  }

  it.each(RATE_KINDS)('%s: no span is over its bound, whatever is refunded', (kind) =>
    expectWithinBound(kind, atRandom),
  );

  it.each(RATE_KINDS)('%s: nor when permits are saved up', (kind) => expectWithinBound(kind, hoarding));

  it.each(BUCKET_KINDS)('%s: with no refunds, a span holds one capacity and its refill', (kind) =>
    expectWithinBound(kind, withoutRefunds),
  );

  it('stepped: a fill time that is rounded up lets a little more be saved up', async () => {
    const limit = { algorithm: 'tokenBucket', capacity: 11, refill: 10, per: 7, stepped: true, align: 'epoch' };
    const { limiter, clock } = setup(limit);
    const caller = new Caller(limiter, clock, limit);
    await limiter.tryConsume('k', { cost: 11 });
    for (let step = 0; step < 10; step++) {
      clock.advance(6);
      await caller.take();
      await caller.swap(caller.held.filter(({ at }) => at < clock.now()));
    }
    const atOnce = caller.held.reduce((sum, { at, cost }) => sum + (at === clock.now() ? cost : 0), 0);
    expect([atOnce, boundOf(limit, 0, 0, true)]).toEqual([41, 42]);
  });

  it('concurrency: just its limit is held, however often a place is given up', () =>
    forEachRun(runs(count), async (random, where) => {
      const limit = familyOf(random, { kinds: ['concurrency'] })();
      const { limiter } = setup(limit);
      const permits = [];
      const held = new Set();
      for (let step = 0; step < 40; step++) {
        const permit = await limiter.tryAcquire('k');
        expect(permit.allowed, where).toBe(held.size < limit.limit);
        permits.push(permit);
        if (permit.allowed) held.add(permit);
        const some = random.pick(permits.slice(-random.magnitude(20)));
        await some[random.pick(['release', 'refund', 'settle'])](0);
        held.delete(some);
      }
      await Promise.all(permits.map((permit) => permit.release()));
    }));
});
