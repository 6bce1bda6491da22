// One measure of a bound on memory or time, in a fresh process.
import { strictEqual, throws } from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { createLimiter, fixedWindow, manualClock, memoryStore } from 'headgate';
import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';
import { fill, LOADS, rigOn } from '../test/bounds/loads.js';
import { usedBytes } from '../test/support/heap.js';

const FREEING_MS = 20_000;
const NEW_KEYS = 50_000;

/** A weak reference keeps its target until the turn ends, and a finalizer runs in a later one. */
async function settledBytes() {
  for (let round = 0; round < 3; round++) await sleep(10).then(usedBytes);
  return usedBytes();
}

function timeMs(work) {
  const startMs = performance.now();
  work();
  return performance.now() - startMs;
}

const MEASURES = {
  /** The bytes that a load leaves in a store. */
  async load({ name, size }) {
    const rigs = [rigOn(memoryStore)];
    await LOADS[name].run(rigs[0], size);
    const bytes = await settledBytes();
    rigs.pop();
    return bytes - (await settledBytes());
  },

  /** The bytes that dropped limiters leave while their usage lasts, and once it has ended. */
  async names({ size, url }) {
    const clock = manualClock();
    const store = url ? redisStore({ client: new Redis(url), clock, timeout: '30s' }) : memoryStore({ clock });
    let names = 0;
    const use = () =>
      createLimiter({ name: `n${names++}`, store, limits: '1/hour', onStoreError: 'throw' }).tryConsume('k');
    await use();
    const before = await settledBytes();
    strictEqual(await fill(clock, size, use), size);
    const liveBytes = (await settledBytes()) - before;
    clock.advance('2h');
    for (const endMs = performance.now() + FREEING_MS; performance.now() < endMs; await sleep(1000)) {
      if (url || (await settledBytes()) - before < liveBytes / 100) break;
    }
    const leftBytes = (await settledBytes()) - before;
    await use();
    return { liveBytes, leftBytes };
  },

  eviction({ size, cost }) {
    const store = memoryStore({ clock: manualClock(), maxKeys: size });
    const limiter = createLimiter({ limits: fixedWindow({ limit: 10, per: '1h' }), store });
    for (let index = 0; index < size; index++) limiter.tryConsumeSync(`user${index}`, { cost: 10 });
    usedBytes();
    const timesMs = Array.from({ length: NEW_KEYS }, (_, index) =>
      timeMs(() => strictEqual(limiter.tryConsumeSync(`new${index}`, { cost }).allowed, true)),
    );
    return { meanMs: timesMs.reduce((sum, ms) => sum + ms) / NEW_KEYS, longestMs: Math.max(...timesMs) };
  },

  hugeInput() {
    const limiter = createLimiter({ limits: '1/s' });
    const [text, bigint] = ['1/s;'.repeat(5e7), 1n << 100_000_000n];
    const list = Object.assign([], { length: 1e9 });
    const inputs = {
      'Limits as a text of 50,000,000 rates': () => createLimiter({ limits: text }),
      'Limits as a list of 1,000,000,000': () => createLimiter({ limits: list }),
      'A key of 200,000,000 characters': () => limiter.tryConsumeSync(text),
      'A key that is a bigint of 100,000,000 bits': () => limiter.tryConsumeSync(bigint),
    };
    const refusalMs = (give) => timeMs(() => throws(give, { code: /^INVALID_/ }));
    // The first error of a process loads what formats its numbers.
    refusalMs(() => limiter.tryConsumeSync('k'.repeat(20_000)));
    return Object.fromEntries(Object.entries(inputs).map(([input, give]) => [input, refusalMs(give)]));
  },
};

const settings = JSON.parse(process.argv[2]);
process.send(await MEASURES[settings.measure](settings), () => process.exit());
