import { readFileSync } from 'node:fs';
import { tryConsumeAll } from 'headgate';
import { expect, it } from 'vitest';

const scenarios = JSON.parse(readFileSync(new URL('../vectors/decisions.json', import.meta.url), 'utf8'));

export function vectorTests({ setup }) {
  async function play({ name, start, limits, steps }) {
    const { limiter, clock } = await setup({ limits });
    for (const [index, { at, key, keys, cost, partial, expect: expected }] of steps.entries()) {
      clock.set(start + at);
      const decision = keys
        ? await tryConsumeAll(keys.map((each) => ({ limiter, key: each, cost })))
        : await limiter.tryConsume(key, { cost, partial });
      expect(decision, `${name}, step ${index}`).toMatchObject(expected);
    }
    return steps.length;
  }

  it('gives all 800 recorded answers', async () => {
    const counts = await Promise.all(scenarios.map(play));
    expect(counts.reduce((sum, count) => sum + count)).toBe(800);
  });
}
