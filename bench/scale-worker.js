// One measure of how memory or time grows, in a fresh process.
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter, fixedWindow, manualClock, memoryStore } from 'headgate';
import { usedBytes } from '../test/support/heap.js';
import { CONTENDERS, keysOf } from './contenders.js';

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

  /** Queues waiters on one key, then serves them 100 to a tick of the clock. */
  async waiters({ count }) {
    let result;
    // The first pass warms the compiler.
    for (const size of [20_000, count]) {
      const clock = manualClock();
      const limiter = createLimiter({ limits: '100/s', store: memoryStore({ clock }) });
      const before = usedBytes();
      let served = 0;
      const serve = () => served++;
      const queueStartMs = performance.now();
      for (let index = 0; index < size; index++) limiter.acquire('key', { maxWait: '1d' }).then(serve);
      const queueMs = performance.now() - queueStartMs;
      const bytes = usedBytes() - before;
      const serveStartMs = performance.now();
      while (served < size) {
        await new Promise(setImmediate);
        clock.advance('1s');
      }
      result = { usEach: ((queueMs + performance.now() - serveStartMs) / size) * 1000, bytesEach: bytes / size };
    }
    return result;
  },
};

const settings = JSON.parse(process.argv[2]);
process.send(await MEASURES[settings.measure](settings), () => process.exit());
