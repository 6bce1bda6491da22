// Runs the GitHub example of docs/outbound.md as it is printed, against a stand-in for the global fetch.
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { runSample, sampleWith } from '../docs/sample.js';

const code = sampleWith('docs/outbound.md', 'export const github');

beforeEach(() => vi.useFakeTimers({ now: 0, toFake: ['Date', 'setTimeout', 'clearTimeout'] }));
afterEach(() => vi.useRealTimers());

/** `sent` lists each request's path and time. All but the first succeed. */
async function exampleAfter(firstResponse) {
  const sent = [];
  const fetch = async (url) => (sent.push([new URL(url).pathname, Date.now()]) === 1 ? firstResponse : new Response());
  const { github } = await runSample(code, { globals: { fetch } });
  return { get: (path) => github(`https://github.test${path}`), sent };
}

const PATHS = ['/search/code', '/search/issues', '/graphql', '/repos/a/b'];

test.each(PATHS)('a spent quota of %s pauses no other', async (spent) => {
  const headers = { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '3000' };
  const { get } = await exampleAfter(new Response(null, { headers }));
  await get(spent);
  for (const path of PATHS.filter((other) => other !== spent)) expect((await get(path)).status).toBe(200);
  await expect(get(spent)).rejects.toMatchObject({ decision: { reason: 'blocked', retryAfterMs: 3_000_000 } });
});

test.each([403, 429])('the secondary limit, as a %i, pauses every quota for a minute', async (status) => {
  const headers = { 'x-ratelimit-remaining': '4000', 'x-ratelimit-reset': '3000' };
  const { get, sent } = await exampleAfter(
    new Response('You have exceeded a secondary rate limit.', { status, headers }),
  );
  const first = get('/search/issues');
  await vi.advanceTimersByTimeAsync(2000);
  const calls = [first, get('/repos/a/b')];
  await vi.advanceTimersByTimeAsync(58_000);
  await Promise.all(calls);
  expect(sent.slice(1).map(([, at]) => at)).toEqual(status === 429 ? [60_000, 60_000] : [60_000]);
});

test('a 403 for another reason pauses nothing', async () => {
  const { get } = await exampleAfter(new Response('Forbidden', { status: 403 }));
  expect([await (await get('/repos/a/b')).text(), (await get('/repos/a/b')).status]).toEqual(['Forbidden', 200]);
});
