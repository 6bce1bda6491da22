// Runs the GitHub example of docs/outbound.md as it is printed, against a stand-in for the global fetch.
import { readFileSync } from 'node:fs';
import * as headgate from 'headgate';
import * as outbound from 'headgate/outbound';
import ts from 'typescript';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { parseMarkdown } from '../../scripts/docs/markdown.js';

const { blocks } = parseMarkdown(readFileSync('docs/outbound.md', 'utf8'));
const { code } = blocks.find((block) => block.code.includes('export const github'));
const script = ts.transpile(code, { module: ts.ModuleKind.CommonJS, target: ts.ScriptTarget.ES2022 });

beforeEach(() => vi.useFakeTimers({ now: 0, toFake: ['Date', 'setTimeout', 'clearTimeout'] }));
afterEach(() => vi.useRealTimers());

/** `sent` lists each request's path and time. All but the first succeed. */
function exampleAfter(firstResponse) {
  const sent = [];
  const fetch = async (url) => (sent.push([new URL(url).pathname, Date.now()]) === 1 ? firstResponse : new Response());
  const exports = {};
  const require = (name) => ({ headgate, 'headgate/outbound': outbound })[name];
  new Function('require', 'exports', 'fetch', script)(require, exports, fetch);
  return { get: (path) => exports.github(`https://github.test${path}`), sent };
}

const PATHS = ['/search/code', '/search/issues', '/graphql', '/repos/a/b'];

test.each(PATHS)('a spent quota of %s pauses no other', async (spent) => {
  const headers = { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': '3000' };
  const { get } = exampleAfter(new Response(null, { headers }));
  await get(spent);
  for (const path of PATHS.filter((other) => other !== spent)) expect((await get(path)).status).toBe(200);
  await expect(get(spent)).rejects.toMatchObject({ decision: { reason: 'blocked', retryAfterMs: 3_000_000 } });
});

test.each([403, 429])('the secondary limit, as a %i, pauses every quota for a minute', async (status) => {
  const headers = { 'x-ratelimit-remaining': '4000', 'x-ratelimit-reset': '3000' };
  const { get, sent } = exampleAfter(new Response('You have exceeded a secondary rate limit.', { status, headers }));
  const first = get('/search/issues');
  await vi.advanceTimersByTimeAsync(2000);
  const calls = [first, get('/repos/a/b')];
  await vi.advanceTimersByTimeAsync(58_000);
  await Promise.all(calls);
  expect(sent.slice(1).map(([, at]) => at)).toEqual(status === 429 ? [60_000, 60_000] : [60_000]);
});

test('a 403 for another reason pauses nothing', async () => {
  const { get } = exampleAfter(new Response('Forbidden', { status: 403 }));
  expect([await (await get('/repos/a/b')).text(), (await get('/repos/a/b')).status]).toEqual(['Forbidden', 200]);
});
