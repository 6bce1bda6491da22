import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { freePort, startRedis } from '../support/redis-server.js';
import { send, statuses, times } from './support/client.js';

const SERVER = fileURLToPath(new URL('../../examples/express/server.js', import.meta.url));
const POST = { method: 'POST' };

async function startExample(REDIS_URL = '') {
  const child = spawn(process.execPath, [SERVER], { env: { ...process.env, PORT: '0', REDIS_URL } });
  onTestFinished(() => child.kill());
  let errors = '';
  child.stderr.on('data', (chunk) => {
    errors += chunk;
  });
  const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), once(child, 'close')]);
  expect(`${line}`, errors).toMatch(/^Listening on http:\/\/127\.0\.0\.1:\d+$/);
  return line.slice('Listening on '.length);
}

const counts = ({ headers }) => [headers['ratelimit-limit'], headers['ratelimit-remaining']].map(Number);

test('the example limits its three routes', async () => {
  const url = await startExample();
  expect(await statuses(`${url}/login`, times(6), POST)).toEqual([...times(5, 200), 429]);
  for (const headers of [{ 'x-api-key': 'a' }, { 'x-api-key': 'b' }, {}]) {
    expect(counts(await send(`${url}/reports`, headers))).toEqual([100, 99]);
  }
  expect(counts(await send(`${url}/reports/export`, {}, POST))).toEqual([30, 20]);
  expect(await statuses(`${url}/reports/export`, times(3), POST)).toEqual([200, 200, 429]);
});

test('two example servers on one Redis share one limit', async () => {
  const redis = await startRedis();
  onTestFinished(redis.stop);
  const [one, two] = await Promise.all([startExample(redis.url), startExample(redis.url)]);
  await expect.poll(async () => (await redis.command('INFO', 'clients')).includes('connected_clients:3')).toBe(true);
  const seen = [];
  for (const url of [one, two, one, two, one, two, one]) seen.push((await send(`${url}/login`, {}, POST)).status);
  expect(seen).toEqual([...times(5, 200), 429, 429]);
});

test('the example starts and limits while Redis is down', async () => {
  const url = await startExample(`redis://127.0.0.1:${await freePort()}`);
  expect(await statuses(`${url}/login`, times(6), POST)).toEqual([...times(5, 200), 429]);
});
