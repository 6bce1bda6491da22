// Runs the samples of docs/outbound.md and docs/testing.md as they are printed.
import { setImmediate as nextTurn } from 'node:timers/promises';
import * as headgate from 'headgate';
import { throttledFetch } from 'headgate/outbound';
import OpenAI, { APIConnectionError, APIConnectionTimeoutError, APIUserAbortError, RateLimitError } from 'openai';
import { describe, expect, test } from 'vitest';
import { BRIEFLY, startUpstream } from '../outbound/upstream.js';
import { runSample, samplesOf, sampleWith } from './sample.js';

const { createLimiter, manualClock, memoryStore } = headgate;
const sample = (text) => sampleWith('docs/outbound.md', text);

const CHAT = { model: 'fake', messages: [{ role: 'user', content: 'Hi' }], max_completion_tokens: 4000 };
const USAGE = { total_tokens: 50_000 };
const EVENTS = { 'content-type': 'text/event-stream; charset=utf-8' };
const JSON_TYPE = { 'content-type': 'application/json' };
const event = (data) => `data: ${JSON.stringify(data)}\n\n`;
const delta = (content) => event({ choices: [{ delta: { content } }], usage: null });

test.each(['{ priority }', 'console.log(tenant)', 'headroom: 0.2'])(
  'the sample with %s prints what its comments say',
  async (text) => {
    const lines = [];
    await runSample(sample(text), { globals: { console: { log: (line) => lines.push(String(line)) } } });
    expect(lines).toEqual(sample(text).match(/(?<=\/\/ ).*/g));
  },
);

test('in the acquireAll sample, a tenant that has used its tokens waits, and holds up no other', async () => {
  const clock = manualClock();
  const { ask } = await runSample(sample('acquireAll('), {
    modules: { headgate: { ...headgate, memoryStore: () => memoryStore({ clock }) } },
    globals: { complete: async (prompt) => ({ text: `${prompt} at ${clock.now()}`, tokens: 20_000 }) },
  });
  await ask('big', 'first');
  const second = ask('big', 'second');
  expect(await ask('small', 'other')).toBe('other at 0');
  clock.advance('1m');
  expect(await second).toBe('second at 60000');
});

describe('the OpenAI sample', () => {
  async function setUp(replies) {
    const { url, seen } = await startUpstream(replies);
    class LocalOpenAI extends OpenAI {
      constructor(options) {
        super({ ...options, baseURL: url, apiKey: 'test-key' });
      }
    }
    const { openai, limiter } = await runSample(sample('new OpenAI'), {
      modules: { openai: { default: LocalOpenAI } },
    });
    const tokens = async () => (await limiter.peek('openai')).limits.find(({ name }) => name === 'tokens').used;
    const estimate = () => Math.ceil(seen[0].body.length / 4) + CHAT.max_completion_tokens;
    return { openai, limiter, seen, tokens, estimate };
  }

  test('counts the usage of a plain reply', async () => {
    const { openai, tokens } = await setUp([[200, JSON_TYPE, JSON.stringify({ usage: USAGE }, null, 2)]]);
    expect((await openai.chat.completions.create(CHAT)).usage).toEqual(USAGE);
    expect(await tokens()).toBe(50_000);
  });

  test('passes a stream on as it comes, and counts the usage at its end', async () => {
    const begin = (response) => response.writeHead(200, EVENTS).write(delta('"total_tokens"'));
    const { openai, seen, tokens, estimate } = await setUp([begin]);
    const request = { ...CHAT, stream: true, stream_options: { include_usage: true } };
    const got = [];
    for await (const chunk of await openai.chat.completions.create(request)) {
      if (got.push(chunk.usage) > 1) continue;
      expect(await tokens()).toBe(estimate());
      seen[0].response.end(`${event({ choices: [], usage: USAGE })}data: [DONE]\n\n`);
    }
    expect([got, await tokens()]).toEqual([[null, USAGE], 50_000]);
  });

  test('counts a stream of the Responses API', async () => {
    const body = `event: response.completed\n${event({ type: 'response.completed', response: { usage: USAGE } })}`;
    const { openai, tokens } = await setUp([[200, EVENTS, body]]);
    for await (const _ of await openai.responses.create({ model: 'fake', input: 'Hi', stream: true }));
    expect(await tokens()).toBe(50_000);
  });

  test('keeps the estimate of a stream with no usage', async () => {
    const { openai, tokens, estimate } = await setUp([[200, EVENTS, `${delta('Hi')}data: [DONE]\n\n`]]);
    for await (const _ of await openai.chat.completions.create({ ...CHAT, stream: true }));
    expect(await tokens()).toBe(estimate());
  });

  test('closes a stream that the caller leaves, and keeps its estimate', async () => {
    const { openai, seen, tokens, estimate } = await setUp([
      (reply) => reply.writeHead(200, EVENTS).write(delta('Hi')),
    ]);
    for await (const _ of await openai.chat.completions.create({ ...CHAT, stream: true })) break;
    await expect.poll(() => seen[0].response.destroyed).toBe(true);
    expect(await tokens()).toBe(estimate());
  });

  test('charges no tokens for a listing or an upload', async () => {
    const { openai, seen, tokens } = await setUp(Array(2).fill([200, JSON_TYPE, '{"data":[]}']));
    await openai.models.list();
    await openai.files.create({ file: new File(['line'], 'a.jsonl'), purpose: 'batch' });
    expect([seen[1].body.includes('line'), await tokens()]).toEqual([true, 0]);
  });
});

describe('a refusal inside the SDK', async () => {
  const { refusalIn } = await runSample(sample('function refusalIn'));

  /** `call` gives the error that the SDK throws. */
  async function setUp(replies, sdkOptions, fetchOptions) {
    const { url, seen } = await startUpstream(replies);
    const limiter = createLimiter({ limits: '100/hour' });
    const decisions = [];
    limiter.on('decision', (decision) => decisions.push(decision));
    const fetch = throttledFetch(limiter, { key: 'api', ...fetchOptions });
    const openai = new OpenAI({ baseURL: url, apiKey: 'test-key', fetch, maxRetries: 0, ...sdkOptions });
    const call = (options) => openai.chat.completions.create(CHAT, options).catch((error) => error);
    return {
      limiter,
      seen,
      decisions,
      call,
      remaining: async () => (await limiter.inspect('api')).limits[0].remaining,
    };
  }

  test.each([0, 1])('with no permit and %i retries of its own, is a connection error with a cause', async (retries) => {
    const { limiter, seen, decisions, call } = await setUp([], { maxRetries: retries });
    await limiter.block('api', '1h');
    const error = await call();
    expect([error.constructor, error.message]).toEqual([APIConnectionError, 'Connection error.']);
    expect([refusalIn(error).reason, decisions.length, seen]).toEqual(['blocked', 1 + retries, []]);
  });

  test('is told from a network fault', async () => {
    const error = await (await setUp([(response) => response.destroy()])).call();
    expect([error.constructor, refusalIn(error)]).toEqual([APIConnectionError, undefined]);
  });

  test.each([
    ["throttledFetch's", { maxRetries: 0 }, {}, 3],
    ["the SDK's", { maxRetries: undefined }, { retries: 0 }, 3],
    ['both', { maxRetries: undefined }, {}, 9],
  ])('a lasting 429 is a RateLimitError after %s retries', async (_, sdkOptions, fetchOptions, requests) => {
    const { seen, call } = await setUp(Array(10).fill([429, BRIEFLY]), sdkOptions, fetchOptions);
    const error = await call();
    expect([error.constructor, error.status, seen.length]).toEqual([RateLimitError, 429, requests]);
  });

  test("the SDK's timeout and the caller's signal end a wait, which spends nothing", async () => {
    const { limiter, seen, call, remaining } = await setUp([]);
    await limiter.block('api', '30s');
    expect(await call({ timeout: 5 })).toBeInstanceOf(APIConnectionTimeoutError);
    const controller = new AbortController();
    const aborted = call({ signal: controller.signal, maxRetries: 2 });
    await nextTurn();
    controller.abort();
    expect(await aborted).toBeInstanceOf(APIUserAbortError);
    await limiter.unblock('api');
    expect([seen, await remaining()]).toEqual([[], 100]);
  });
});

// Each of these samples is a test.
describe('docs/testing.md', async () => {
  for (const code of samplesOf('docs/testing.md')) await runSample(code);
});
