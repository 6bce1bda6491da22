import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { startRedis } from '../support/redis-server.js';

async function expectDemoToLimit(env, where) {
  const { stdout } = await promisify(execFile)(process.execPath, ['scripts/demo.js'], {
    env: { ...process.env, PORT: '0', ...env },
  });
  expect(stdout).toContain(`counting ${where}`);
  expect(stdout).toMatch(/remaining 0 of 5\n {2}429 {2}remaining 0 of 5 {2}retry after \d+ s/);
  expect(stdout).toMatch(/429 .* of 100 {2}retry after 1 s\n {2}waiting 1 s\.\.\.\n {2}200 /);
}

test('the demo shows refusals and recovery in memory', () => expectDemoToLimit({ REDIS_URL: '' }, 'in memory'));

test('the demo shows them on Redis', async () => {
  const redis = await startRedis();
  onTestFinished(redis.stop);
  await expectDemoToLimit({ REDIS_URL: redis.url }, 'in Redis');
  expect(await redis.command('DBSIZE')).toBeGreaterThan(0);
});
