import { expect, onTestFinished, test } from 'vitest';
import { runFleet } from '../../examples/worker-fleet/fleet.js';
import { startUpstream } from '../../examples/worker-fleet/upstream.js';
import { startRedis } from '../support/redis-server.js';
import { inTurn } from './recipe.js';

test('the API enforces its limit', async () => {
  const upstream = await startUpstream({ limit: 2, perMs: 3_600_000 });
  onTestFinished(upstream.stop);
  expect(await inTurn(3, async () => (await fetch(`${upstream.url}/jobs`)).status)).toEqual([200, 200, 429]);
  expect(upstream.refused).toHaveLength(1);
});

test('four processes that could each use the whole limit get no 429', async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  // Room enough for a loaded machine. How close a fleet can run is for the benchmark to say.
  const report = await runFleet({ redisUrl: redis.url, limit: 12, perMs: 500, jitterMs: 2000, windows: 2 });
  expect(report).toMatchObject({ jobs: 24, refused: 0 });
});
