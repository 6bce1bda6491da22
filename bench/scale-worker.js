// One measure of how memory or time grows, in a fresh process.
import { setTimeout as sleep } from 'node:timers/promises';
import { acquireAll, createLimiter, fixedWindow, manualClock, memoryStore } from 'headgate';
import { usedBytes } from '../test/support/heap.js';
import { CONTENDERS, keysOf } from './contenders.js';

const WAITERS_IN_ALL = 100_000;
const WAITS = {
  plain: (limiter) => limiter.acquire('key', { maxWait: '1d' }),
  groups: (limiter, _, group) => limiter.acquire('key', { maxWait: '1d', group, priority: group % 3 }),
  tenants(limiter, tenants, group) {
    const entries = [
      { limiter: tenants, key: group },
      { limiter, key: 'key' },
    ];
    return acquireAll(entries, { maxWait: '1d', group });
  },
};

const MEASURES = {
  /** Bytes per key. The keys are made beforehand, so their text is left out. */
  async size({ library, variant, count }) {
    const keys = keysOf(count);
    const warm = await CONTENDERS[library]({ variant });
    for (const key of keys.slice(0, 10_000)) await warm.call(key);
    const contender = await CONTENDERS[library]({ variant });
    const before = usedBytes();
    for (const key of keys) await contender.call(key);
    const bytes = usedBytes() - before;
    if ((await contender.used(keys[0])) !== 1 || (await warm.used(keys[0])) !== 1) throw new Error('A key was lost.');
    return bytes / count;
  },

  /** The longest gap between 1 ms timers while expired keys are freed. */
  async freeing({ count }) {
    const clock = manualClock();
    const limiter = createLimiter({ limits: fixedWindow({ limit: 10, per: '1s' }), store: memoryStore({ clock }) });
    const before = usedBytes();
    for (let index = 0; index < count; index++) limiter.tryConsumeSync(`user${index}`);
    const full = usedBytes();
    clock.advance('1m');
    let longestStallMs = 0;
    for (const endMs = performance.now() + 15_000; performance.now() < endMs; ) {
      const startMs = performance.now();
      await sleep(1);
      longestStallMs = Math.max(longestStallMs, performance.now() - startMs - 1);
    }
    const freedShare = (full - usedBytes()) / (full - before);
    if (!limiter.tryConsumeSync('user0').allowed || freedShare < 0.95) throw new Error('The keys were not freed.');
    return { longestStallMs, freedShare };
  },

  /** Queues waiters, ten to a group, then serves them 100 to a tick of the clock. Every size does the same work in all. */
  async waiters({ count, kind }) {
    async function pass(isWeighed) {
      const clock = manualClock();
      const store = memoryStore({ clock });
      const limiter = createLimiter({ name: 'provider', limits: '100/s', store });
      const tenants = createLimiter({ name: 'tenants', limits: '5/s', store });
      const before = isWeighed && usedBytes();
      let served = 0;
      const serve = () => served++;
      const queueStartMs = performance.now();
      for (let index = 0; index < count; index++) WAITS[kind](limiter, tenants, index % (count / 10)).then(serve);
      await null;
      const queueMs = performance.now() - queueStartMs;
      const bytes = before && usedBytes() - before;
      const serveStartMs = performance.now();
      while (served < count) {
        await new Promise(setImmediate);
        clock.advance('1s');
      }
      return { ms: queueMs + performance.now() - serveStartMs, bytes };
    }
    const times = [];
    let bytes;
    // The first round warms the compiler. Only it is weighed, since forced collections would disturb the timed ones.
    for (let round = 0; round < 4; round++) {
      times[round] = 0;
      for (let done = 0; done < WAITERS_IN_ALL; done += count) {
        const result = await pass(round === 0 && count === WAITERS_IN_ALL);
        times[round] += result.ms;
        bytes ??= result.bytes;
      }
    }
    return { usEach: (times.slice(1).sort((a, b) => a - b)[1] / WAITERS_IN_ALL) * 1000, bytesEach: bytes / count };
  },
};

const settings = JSON.parse(process.argv[2]);
process.send(await MEASURES[settings.measure](settings), () => process.exit());
