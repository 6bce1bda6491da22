import { acquireAll, concurrency, createLimiter, manualClock, memoryStore, slidingLog } from 'headgate';
import { describe, expect, it } from 'vitest';
import { RATES, watch } from '../suite/kit.js';
import { watchStore } from '../support/quiet-store.js';
import { naiveScheduler } from './naive-scheduler.js';
import { CUSTOM, forEachRun, MEMORY, useRedis } from './play.js';
import { runs } from './random.js';

const redis = useRedis();
const STEP_MS = 250;

function worldOn({ makeStore }, limitsByName) {
  const clock = manualClock();
  const store = makeStore({ clock });
  const limiters = Object.entries(limitsByName).map(([name, limits]) =>
    createLimiter({ name, limits, store, onStoreError: 'throw' }),
  );
  return { clock, limiters, quiet: watchStore(store, Object.keys(limitsByName)).quiet };
}

const someRate = (random) => random.pick(Object.values(RATES))(random.int(8, 12), random.pick(['1s', '2s']));

/** Terms on which a call can always pass in the end. Each run uses only some of the options. */
function termsMaker(random) {
  const [priorities, groups, headrooms] = [
    [0, 0, 1, -1.5],
    [undefined, 'a', 'a', 'b', 3],
    [0, 0, 0.25, 0.5],
  ].map((choices) => (random.chance(0.7) ? choices : choices.slice(0, 1)));
  return () => ({
    cost: random.int(1, 4),
    priority: random.pick(priorities),
    group: random.pick(groups),
    headroom: random.pick(headrooms),
  });
}

describe.each([
  [MEMORY, 150],
  [redis, 8],
  [CUSTOM, 16],
])('waiters in $0.name', { timeout: runs(60_000) }, (subject, count) => {
  it('on one key are served when, and in the order that, a naive scheduler serves them', () =>
    forEachRun(runs(count), async (random, where) => {
      const limits = { rate: someRate(random), ...(random.chance(0.4) && { places: concurrency({ limit: 4 }) }) };
      const { clock, limiters, quiet } = worldOn(subject, { one: limits });
      const naive = naiveScheduler(createLimiter({ limits, store: memoryStore({ clock }) }));
      const [served, expected, aborts] = [new Map(), new Map(), []];
      const someTerms = termsMaker(random);

      const events = {
        arrive() {
          const terms = someTerms();
          const controller = new AbortController();
          const id = aborts.push(() => controller.abort()) - 1;
          naive.add({ id, ...terms });
          watch(limiters[0].acquire('k', { ...terms, signal: controller.signal }).then((it) => served.set(id, it)));
        },
        abort() {
          const id = random.int(0, aborts.length - 1);
          aborts[id]?.();
          naive.abort(id);
        },
        async finish() {
          const id = random.pick([...served.keys()].slice(-5));
          const method = random.pick(['release', 'release', 'refund']);
          await Promise.all([served, expected].map((permits) => permits.get(id)?.[method]()));
        },
        wait: () => clock.advance(random.int(1, 4) * STEP_MS),
      };
      for (let step = 0; step < 80; step++) {
        await events[random.weighted({ arrive: 10, abort: 1, finish: 4, wait: 3 })]();
        await naive.serve(expected);
        await quiet();
        expect([...served.keys()].join(), `${where}, step ${step}`).toBe([...expected.keys()].join());
      }
      expect(served.size).toBeGreaterThan(3);
      for (const abort of aborts) abort();
      await Promise.all([...served.values(), ...expected.values()].map((permit) => permit.release()));
    }));

  it('on several keys keep every limit, jump no turn, and never wait for nothing', () =>
    forEachRun(runs(count), async (random, where) => {
      const perMs = 2000;
      const sizes = { tenant: random.int(8, 10), shared: random.int(8, 16) };
      const limits = Object.entries(sizes).map(([name, limit]) => [name, slidingLog({ limit, per: perMs })]);
      const { clock, limiters, quiet } = worldOn(subject, Object.fromEntries(limits));
      const keys = [...'abc'].map((key) => ({ limiter: limiters[0], key, limit: sizes.tenant, log: [] }));
      keys.push(...[...'xy'].map((key) => ({ limiter: limiters[1], key, limit: sizes.shared, log: [] })));
      const waiting = new Set();
      const someTerms = termsMaker(random);
      const faults = [];

      const usedOf = ({ log }) => log.reduce((sum, { atMs, cost }) => sum + (atMs > clock.now() - perMs) * cost, 0);
      const fits = ({ cost, headroom }, key) => usedOf(key) + cost + Math.floor(key.limit * headroom) <= key.limit;
      const mayHoldUp = (a, b) => a !== b && a.headroom <= b.headroom && a.priority >= b.priority;
      // A waiter on one key always holds its turn there, and so does one on the same keys.
      const mustPrecede = (a, b) =>
        a.id < b.id &&
        mayHoldUp(a, b) &&
        (a.priority > b.priority || a.group === b.group) &&
        (a.keys.length === 1 ? b.keys.includes(a.keys[0]) : a.terms === b.terms);

      function arrive(id) {
        const { cost, headroom, ...options } = someTerms();
        const own = [...new Set(random.list(1, 3, () => random.pick(keys)))];
        const terms = JSON.stringify([options, headroom, own.map(({ key }) => key)]);
        const waiter = { id, cost, headroom, ...options, keys: own, terms };
        waiting.add(waiter);
        const entries = own.map(({ limiter, key }) => ({ limiter, key, cost, headroom }));
        acquireAll(entries, options).then(() => {
          waiting.delete(waiter);
          if (!own.every((key) => fits(waiter, key))) faults.push(`${id} went over a limit`);
          for (const other of waiting) if (mustPrecede(other, waiter)) faults.push(`${id} passed ${other.id}`);
          for (const { log } of own) log.push({ atMs: clock.now(), cost });
        });
      }

      let arrivals = 0;
      for (let step = 0; step < 40 || waiting.size > 0; step++) {
        if (step < 40 && random.chance(0.6)) random.list(1, 4, () => arrive(arrivals++));
        else clock.advance(random.int(1, 8) * STEP_MS);
        await quiet();
        for (const waiter of waiting) {
          const isExcused = (key) =>
            !fits(waiter, key) ||
            [...waiting].some((other) => mayHoldUp(other, waiter) && other.keys.includes(key) && !fits(other, key));
          if (!waiter.keys.some(isExcused)) faults.push(`${waiter.id} waits for nothing`);
        }
        expect(faults, `${where}, step ${step}`).toEqual([]);
      }
    }));
});

it('rejects for maxWait exactly those who would have waited longer', { timeout: runs(60_000) }, () =>
  forEachRun(runs(100), async (random, where) => {
    const limits = random.pick([RATES.slidingLog, RATES.fixedWindow, RATES['stepped bucket']])(8, '1s');
    const calls = random.list(5, 25, termsMaker(random));
    const chosen = random.int(0, calls.length - 1);
    const isJoint = calls.map(() => random.chance(0.2));

    async function fateWith(maxWait) {
      const { clock, limiters, quiet } = worldOn(MEMORY, { one: limits, other: '1000/s' });
      const waiters = calls.map(({ cost, headroom, ...options }, index) => {
        const entries = [{ limiter: limiters[0], key: 'k', cost, headroom }];
        if (isJoint[index]) entries.push({ limiter: limiters[1], key: index });
        return watch(acquireAll(entries, { ...options, ...(index === chosen && { maxWait }) }));
      });
      for (await quiet(); waiters[chosen].state === 'pending'; await quiet()) clock.advance('1s');
      return { state: waiters[chosen].state, atMs: clock.now() };
    }

    const { atMs } = await fateWith(Infinity);
    expect(await fateWith(atMs), where).toEqual({ state: 'resolved', atMs });
    if (atMs === 0) return;
    const hurried = await fateWith(atMs - 1);
    expect(hurried.state, where).toBe('rejected');
    expect(hurried.atMs, where).toBeLessThan(atMs);
  }),
);
