// A quick stand-in for next.check.js, which builds a real app.
import { expect, onTestFinished, test, vi } from 'vitest';
import { detached } from '../../src/runtime.ts';
import { sharedRedis } from '../support/shared-redis.js';

const redis = sharedRedis();

/** A copy of headgate that was loaded where `setImmediate` exists and throws, as on Next.js's Edge runtime. */
async function loadAsOnEdge() {
  const stub = vi.fn(() => {
    throw new Error('Not supported here.');
  });
  const real = setImmediate;
  vi.resetModules();
  // The test runner and the Redis client need the real one, so the stub is in place only while headgate looks.
  vi.stubGlobal('setImmediate', stub);
  try {
    await import('../../src/runtime.ts');
  } finally {
    vi.stubGlobal('setImmediate', real);
  }
  return { stub, ...(await import('headgate')), ...(await import('headgate/redis')) };
}

test('calls that overlap are answered where setImmediate throws', async () => {
  const { stub, createLimiter, redisStore } = await loadAsOnEdge();
  const store = redisStore({ client: redis.client, timeout: '20s' });
  const limiter = createLimiter({ name: 'api', limits: '150/hour', store });
  const calls = [];
  for (const count of [1, 1, 1, 100, 100]) {
    calls.push(...Array.from({ length: count }, () => limiter.tryConsume('key')));
    await new Promise(setImmediate);
  }
  const decisions = await Promise.all(calls);
  expect(decisions.filter(({ allowed }) => allowed)).toHaveLength(150);
  expect(decisions.filter(({ degraded }) => degraded)).toEqual([]);
  expect(stub).toHaveBeenCalledOnce();
});

test("a memory store works where the process's methods throw", async () => {
  const { stub, createLimiter } = await loadAsOnEdge();
  const real = process;
  vi.stubGlobal('process', { env: {}, send: stub, getBuiltinModule: stub });
  try {
    expect(createLimiter({ limits: '1/s' }).tryConsumeSync('key').allowed).toBe(true);
  } finally {
    vi.stubGlobal('process', real);
  }
  expect(stub).toHaveBeenCalledOnce();
});

test('a detached task that throws is reported, and the others still run', async () => {
  const listeners = process.listeners('unhandledRejection');
  process.removeAllListeners('unhandledRejection');
  onTestFinished(() => {
    for (const listener of listeners) process.on('unhandledRejection', listener);
  });
  const reported = new Promise((resolve) => process.once('unhandledRejection', resolve));
  const later = vi.fn();
  detached(() => {
    throw new Error('Broken.');
  });
  detached(later);
  expect((await reported).message).toBe('Broken.');
  expect(later).toHaveBeenCalledOnce();
});
