import { describe, expect, it } from 'vitest';
import { holesScenario, manyLimitsScenario, placesScenario } from './big-scenarios.js';
import { CUSTOM, expectAgreement, MEMORY, MODEL, play, useRedis } from './play.js';
import { randomFor, runs } from './random.js';

const redis = useRedis();

describe('the stores and the model give the same answers', { timeout: runs(120_000) }, () => {
  const subjects = [MODEL, MEMORY, redis, CUSTOM];

  it.each([
    [200, 8],
    [3000, 1],
  ])('on about %i concurrency places', (size, count) =>
    expectAgreement(subjects, runs(count), (random) => placesScenario(random, size)),
  );

  it.each([
    [600, 4],
    [3000, 1],
  ])('on long runs of refunds among %i entries', (size, count) =>
    expectAgreement(subjects, runs(count), (random) => holesScenario(random, size)),
  );

  it('on a key with all the limits that it may have', async () => {
    await expectAgreement(subjects, runs(2), manyLimitsScenario);
    const results = await play(MODEL, manyLimitsScenario(randomFor(0)));
    expect(results.flat()).toContainEqual({ error: 'INVALID_ARGUMENT' });
  });
});
