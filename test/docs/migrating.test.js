import { readFileSync } from 'node:fs';
import { createLimiter, fixedWindow } from 'headgate';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import { expect, onTestFinished, test, vi } from 'vitest';

const sections = readFileSync('docs/migrating.md', 'utf8').split('\n## ');

test.each([
  ['express-rate-limit', 'dist/index.d.ts'],
  ['rate-limiter-flexible', 'types.d.ts'],
  ['bottleneck', 'bottleneck.d.ts'],
])('every name in the table for %s is in its declarations', (library, declarations) => {
  const firstCells = sections.find((section) => section.startsWith(library)).match(/^\| `[^|]+/gm);
  const names = firstCells
    .join()
    .match(/\w+/g)
    .filter((word) => !['and', 'the', 'like'].includes(word));
  const declared = new Set(readFileSync(`node_modules/${library}/${declarations}`, 'utf8').match(/\w+/g));
  expect(names.filter((name) => !declared.has(name))).toEqual([]);
});

test('a first-call fixed window decides as rate-limiter-flexible does', async () => {
  vi.useFakeTimers({ now: 1_234_567 });
  onTestFinished(() => vi.useRealTimers());
  const theirs = new RateLimiterMemory({ points: 3, duration: 2 });
  const ours = createLimiter({ limits: fixedWindow({ limit: 3, per: '2s', align: 'first-call' }) });
  for (let call = 0; call < 40; call++) {
    const expected = await theirs.consume('key').then(
      (result) => ({ allowed: true, remaining: result.remainingPoints, resetAfterMs: result.msBeforeNext }),
      (refusal) => ({ allowed: false, retryAfterMs: refusal.msBeforeNext }),
    );
    expect(await ours.tryConsume('key')).toMatchObject(expected);
    vi.advanceTimersByTime(310);
  }
});
