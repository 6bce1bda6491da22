import { createLimiter, manualClock, memoryStore } from 'headgate';
import { expect, it } from 'vitest';
import { RATES, START } from '../suite/kit.js';

const KEYS = 100_000;
const ALGORITHMS = ['slidingWindow', 'slidingLog', 'fixedWindow', 'gcra'];

function bytesInUse() {
  // The second collection frees the buffers that the first found unreachable.
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

/** `grownBy()` is the memory taken since this call. */
function setup(options) {
  const clock = manualClock(START);
  const limiter = createLimiter({ store: memoryStore({ clock }), ...options });
  const before = bytesInUse();
  return { clock, limiter, grownBy: () => bytesInUse() - before };
}

it('frees 100,000 one-off keys with no further call, and keeps all that is still in use', async () => {
  const tiers = Object.fromEntries(ALGORITHMS.map((name) => [name, RATES[name](5, '1s')]));
  const { clock, limiter, grownBy } = setup({ limits: RATES.slidingLog(5, '1h'), tiers });
  for (let key = 0; key < KEYS; key++) limiter.tryConsumeSync(`user:${key}`, { tier: ALGORITHMS[key % 4] });
  await limiter.block('blocked', '1h');
  await limiter.setLimits('customer', '77/s');
  await limiter.tryConsume('holder', { label: 'kept' });
  const permit = await limiter.tryAcquire('holder', { cost: 3 });
  const fullBytes = grownBy();
  expect(fullBytes).toBeGreaterThan(KEYS * 16);

  clock.advance('5m');
  await expect.poll(grownBy, { interval: 500 }).toBeLessThan(fullBytes / 10);
  await permit.refund();
  expect(await limiter.history('holder')).toEqual([{ at: START, cost: 1, label: 'kept' }]);
  expect((await limiter.peek('blocked')).retryAfterMs).toBe(3_300_000);
  expect((await limiter.peek('customer')).limit).toBe(77);
});

it.each(ALGORITHMS)('%s: 110,000 keys keep their usage while others expire around them', (name) => {
  const { clock, limiter } = setup({ limits: RATES[name](100, '400d'), tiers: { brief: RATES[name](5, '1s') } });
  const costOf = (key) => 1 + (key % 97);
  for (let key = 0; key < 110_000; key++) {
    limiter.tryConsumeSync(`brief:${key}`, { tier: 'brief' });
    limiter.tryConsumeSync(key, { cost: costOf(key) });
    if (key % 1000 === 0) clock.advance('2s');
  }
  let wrong = 0;
  for (let key = 0; key < 110_000; key++) if (limiter.tryConsumeSync(key).remaining !== 99 - costOf(key)) wrong++;
  expect(wrong).toBe(0);
});

it('stays small under a stream of new keys though no timer ever fires', () => {
  const { clock, limiter, grownBy } = setup({ limits: '5/s' });
  for (let key = 0; key < 2 * KEYS; key++) {
    if (key % 100 === 0) clock.advance('1s');
    limiter.tryConsumeSync(`user:${key}`);
  }
  expect(grownBy()).toBeLessThan(4e6);
  expect(limiter.tryConsumeSync(`user:${2 * KEYS - 1}`).remaining).toBe(3);
});

it('stays small on one key whose limits keep changing', () => {
  const { clock, limiter, grownBy } = setup({ limits: '5/s' });
  for (let call = 0; call < 20_000; call++) {
    clock.advance(500);
    limiter.tryConsumeSync('k', { limits: { [`name${call}`]: `${call + 1}/s` } });
  }
  expect(grownBy()).toBeLessThan(4e6);
  expect(limiter.tryConsumeSync('k').remaining).toBe(4);
});

it('does not keep the long text that a key was cut from', () => {
  const { limiter, grownBy } = setup({ limits: '5/hour' });
  const keyOf = (index) => `${index}:`.padEnd(100_000, 'x').slice(0, 40);
  for (let index = 0; index < 500; index++) limiter.tryConsumeSync(keyOf(index));
  expect(grownBy()).toBeLessThan(5e6);
  expect(limiter.tryConsumeSync(keyOf(0)).remaining).toBe(3);
});
