// The gateway as three processes on one Redis.
import { redisStore } from 'headgate/redis';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { startFleet } from '../../examples/llm-gateway/fleet.js';
import { ALLOWANCE } from '../../examples/llm-gateway/model.js';
import { providerLimiter } from '../../examples/llm-gateway/provider.js';
import { startServer } from '../../scripts/start-server.js';
import { sharedRedis } from '../support/shared-redis.js';

const redis = sharedRedis();
beforeEach(() => redis.client.flushall());

const chat = (url, tenant, priority) =>
  fetch(`${url}/chat`, {
    method: 'POST',
    headers: { 'x-api-key': `key-${tenant}`, 'x-priority': priority, 'content-type': 'application/json' },
    body: JSON.stringify({ prompt: priority, max_tokens: 1000 }),
  });

test('batch work from two processes leaves the third its room, earns no 429, and is counted as used', async () => {
  let finish;
  const finished = new Promise((resolve) => (finish = resolve));
  const { urls, model, stop } = await startFleet({ redisUrl: redis.url, replyTokens: () => 70, think: () => finished });
  onTestFinished(stop);
  const calls = { accepted: [], refused: [] };
  for (const event in calls) model.on(event, (call) => calls[event].push(call));

  const batch = Array.from({ length: 24 }, (_, index) => chat(urls[index % 2], 2 + (index % 8), 'batch'));
  await expect.poll(() => calls.accepted.length).toBe(6);
  // No stream has ended yet, so these two can only have taken the headroom.
  const interactive = await Promise.all([1, 2].map(() => chat(urls[2], 1, 'interactive')));
  expect(calls.accepted.map(({ prompt }) => prompt)).toEqual([...Array(6).fill('batch'), 'interactive', 'interactive']);

  finish();
  const texts = await Promise.all([...interactive, ...batch].map(async (response) => (await response).text()));
  expect(texts).toEqual(Array(26).fill(expect.stringContaining('total_tokens')));
  expect(calls.refused).toEqual([]);
  const limiter = providerLimiter(redisStore({ client: redis.client, timeout: '20s' }), ALLOWANCE);
  const counted = async () => (await limiter.peek('chat')).limits.find(({ name }) => name === 'tokensPerDay').used;
  await expect.poll(counted).toBe(calls.accepted.reduce((sum, { tokens }) => sum + tokens, 0));
});

test('it runs as a program', async () => {
  const server = await startServer('examples/llm-gateway/run.js', { REDIS_URL: redis.url });
  onTestFinished(server.stop);
  expect(await (await chat(server.url, 1, 'interactive')).text()).toContain('"total_tokens":602');
  expect(server.lines).toHaveLength(3);
});
