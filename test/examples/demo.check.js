import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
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
  const replayed = stdout.slice(stdout.indexOf('$ headgate replay'));
  expect(replayed).toContain('Most refused');
  expect(readFileSync('README.md', 'utf8')).toContain(`${replayed}\`\`\``);
}

test("the demo shows refusals and recovery in memory, then the README's replay", () =>
  expectDemoToLimit({ REDIS_URL: '' }, 'in memory'));

test('the demo shows them on Redis', async () => {
  const redis = await startRedis();
  onTestFinished(redis.stop);
  await expectDemoToLimit({ REDIS_URL: redis.url }, 'in Redis');
  expect(await redis.command('DBSIZE')).toBeGreaterThan(0);
});
