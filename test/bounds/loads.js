// What users can store that makes the most work. Tests count that work, and the benchmark times it.
// A load's `run` takes a rig and a size, and checks its own answers. `size` is the usual one.
import { deepStrictEqual, ok, strictEqual } from 'node:assert';
import { concurrency, createLimiter, fixedWindow, manualClock, slidingLog, slidingWindow } from 'headgate';

export const START = 1_799_020_800_000;
const DAY = 86_400_000;
const AT_ONCE = 500;

/** Limiters on one store, whose time `advance` moves without renewing leases. `timers` renews them. */
export function rigOn(makeStore) {
  let nowMs = START;
  const timers = manualClock();
  const store = makeStore({ clock: Object.create(timers, { now: { value: () => nowMs } }) });
  return {
    timers,
    advance: (ms) => (nowMs += ms),
    limiterOf: (limits) => createLimiter({ name: 'load', limits, store, onStoreError: 'throw' }),
  };
}

export const times = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)));
export const usedOf = async (limiter, options) => (await limiter.peek('k', options)).limits[0].used;
const countAllowed = (decisions) => decisions.filter(({ allowed }) => allowed).length;
const named = (count, make, name = (index) => `n${index}`) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [name(index), make(index)]));
const dailyLog = (limit) => slidingLog({ limit, per: DAY });

/** Makes `count` calls, some hundreds to a millisecond. Gives how many were allowed. */
export async function fill({ advance }, count, call) {
  let allowed = 0;
  for (let made = 0; made < count; made += AT_ONCE) {
    advance(1);
    allowed += countAllowed(await times(Math.min(AT_ONCE, count - made), call));
  }
  return allowed;
}

async function fullLog(rig, size, options) {
  const limiter = rig.limiterOf(dailyLog(size));
  strictEqual(await fill(rig, size, () => limiter.tryConsume('k', options)), size);
  return limiter;
}

/** One charge is kept. Each later permit is refunded once the next has been taken, so none is ever the newest. */
async function overlappingRefunds(rig, limits, size, atOnce) {
  const limiter = rig.limiterOf(limits);
  await limiter.tryConsume('k');
  let held = [];
  for (let made = 0; made < size; made += atOnce) {
    const taking = times(atOnce, () => {
      rig.advance(1);
      return limiter.tryAcquire('k');
    });
    [held] = await Promise.all([taking, ...held.map((permit) => permit.refund())]);
    strictEqual(countAllowed(held), atOnce);
  }
  await Promise.all(held.slice(0, -1).map((permit) => permit.refund()));
  strictEqual(await usedOf(limiter), 2);
  return limiter;
}

export const LOADS = {
  places: {
    title: 'Concurrency slots that are taken, renewed, and then all lapse',
    size: 6000,
    async run(rig, size) {
      const limiter = rig.limiterOf(concurrency({ limit: size, lease: '3s' }));
      strictEqual(await fill(rig, size + 100, () => limiter.tryAcquire('k')), size);
      rig.advance(2000);
      rig.timers.advance(1000);
      strictEqual(await usedOf(limiter), size);
      rig.advance(2999);
      strictEqual(await usedOf(limiter), size);
      rig.advance(1);
      strictEqual(countAllowed(await times(100, () => limiter.tryAcquire('k'))), 100);
      strictEqual(await usedOf(limiter), 100);
    },
  },

  refundedLog: {
    title: 'Overlapping permits on a log, all refunded',
    size: 10_000,
    async run(rig, size) {
      const limiter = await overlappingRefunds(rig, dailyLog(1000), size, 100);
      strictEqual((await limiter.history('k')).length, 2);
    },
  },

  refundedWindow: {
    title: 'The same on a window of 1 ms slices',
    size: 10_000,
    run: (rig, size) => overlappingRefunds(rig, slidingWindow({ limit: 1000, per: DAY, precision: 1 }), size, 100),
  },

  longLog: {
    title: "A log's last page, a clock jump, and a new plan once it has expired",
    size: 10_000,
    async run(rig, size) {
      const limiter = await fullLog(rig, size);
      const lastPage = await limiter.history('k', { offset: size - 10 });
      deepStrictEqual(lastPage, Array(10).fill({ at: START + 1, cost: 1 }));
      rig.advance(-60_000);
      strictEqual((await limiter.tryConsume('k')).retryAfterMs, DAY);
      rig.advance(DAY);
      strictEqual((await limiter.tryConsume('k', { limits: '5/s' })).remaining, 4);
      strictEqual((await limiter.tryConsume('k')).remaining, size - 1);
    },
  },

  jumps: {
    title: 'Clock jumps, one after another, under a log of 2,000',
    size: 200,
    async run(rig, size) {
      const limiter = await fullLog(rig, 2000);
      for (let jump = 0; jump < size; jump++) {
        rig.advance(-3000);
        await limiter.tryConsume('k');
      }
      strictEqual((await limiter.history('k')).length, 2000);
    },
  },

  labels: {
    title: 'The history of a log with the longest labels',
    size: 200,
    async run(rig, size) {
      const label = 'é'.repeat(1024);
      const entries = await (await fullLog(rig, size, { label })).history('k');
      strictEqual(entries.filter((entry) => entry.label === label).length, size);
    },
  },

  waiters: {
    title: 'Keys with 257 waiters each',
    size: 6,
    async run(rig, size) {
      const limiter = rig.limiterOf(slidingLog({ limit: 257, per: '1s' }));
      await times(size, (key) => limiter.tryConsume(key, { cost: 257 }));
      const waiting = times(size * 257, (index) => limiter.acquire(index % size));
      for (let trip = 0; trip < 3; trip++) await times(size, (key) => limiter.peek(key));
      rig.advance(1000);
      rig.timers.advance(1000);
      strictEqual(countAllowed(await waiting), size * 257);
    },
  },

  storedLogs: {
    title: 'Calls at once on a key whose stored limits are 100 logs',
    size: 50,
    async run(rig, size) {
      const limiter = rig.limiterOf('5/s');
      await limiter.setLimits(
        'k',
        named(100, () => dailyLog(size - 5)),
      );
      const left = (await times(size, () => limiter.tryConsume('k'))).map(({ allowed, remaining }) =>
        allowed ? remaining : -1,
      );
      deepStrictEqual(left, await times(size, (index) => Math.max(-1, size - 6 - index)));
    },
  },

  longNames: {
    title: 'The same with the longest names and labels',
    size: 10,
    async run(rig, size) {
      const limiter = rig.limiterOf('5/s');
      const nameOf = (index) => `${index}`.padEnd(256, 'é');
      await limiter.setLimits(
        'k',
        named(100, () => dailyLog(size), nameOf),
      );
      strictEqual(
        countAllowed(await times(size + 1, () => limiter.tryConsume('k', { label: 'é'.repeat(1024) }))),
        size,
      );
      await times(size, () => limiter.peek('k'));
    },
  },

  refundedLogs: {
    title: 'Permits on 100 logs, refunded oldest first',
    size: 25,
    async run(rig, size) {
      const limiter = rig.limiterOf(named(100, () => dailyLog(1000)));
      await limiter.tryConsume('k');
      const permits = await times(size, () => limiter.tryAcquire('k'));
      await Promise.all(permits.map((permit) => permit.refund()));
      strictEqual(await usedOf(limiter), 1);
    },
  },

  periods: {
    title: 'Calls on one key, each with a new period',
    size: 1000,
    async run(rig, size) {
      const limiter = rig.limiterOf('5/s');
      const call = (index) => limiter.tryConsume('k', { limits: fixedWindow({ limit: 5, per: DAY + index }) });
      const codes = await times(size, (index) =>
        call(index).then(
          () => 'none',
          ({ code }) => code,
        ),
      );
      strictEqual(codes.filter((code) => code === 'none').length, 256);
      ok(codes.every((code) => code === 'none' || code === 'INVALID_ARGUMENT'));
    },
  },
};
