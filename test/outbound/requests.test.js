import { getEventListeners } from 'node:events';
import { Readable } from 'node:stream';
import { concurrency, createLimiter, manualClock, memoryStore } from 'headgate';
import { throttledFetch } from 'headgate/outbound';
import OpenAI from 'openai';
import * as undici from 'undici';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { BRIEFLY, startUpstream } from './upstream.js';

const throttle = (options) => throttledFetch(createLimiter({ limits: '1000/s' }), options);
const streamOf = (text) => new Blob([text]).stream();

function formOf(text) {
  const form = new FormData();
  form.set('file', new Blob([text]), 'file.txt');
  return form;
}

describe.each([
  ['the global fetch', undefined],
  ["undici's own fetch", undici.fetch],
])('a retry through %s has the same body and headers', (_, fetch) => {
  test.each([
    ['a string', () => 'a=1'],
    ['bytes', () => Buffer.from('a=1')],
    ['a Blob', () => new Blob(['a=1'], { type: 'text/csv' })],
    ['URLSearchParams', () => new URLSearchParams({ a: '1' })],
    ['FormData', () => formOf('a=1')],
    ['a web stream', () => streamOf('a=1')],
    ['a Node stream', () => Readable.from([Buffer.from('a='), Buffer.from('1')])],
  ])('%s', async (_, makeBody) => {
    const { url, seen } = await startUpstream(Array(2).fill([429, BRIEFLY]));
    const init = { method: 'POST', headers: { authorization: 'secret' }, body: makeBody(), duplex: 'half' };
    const cost = async (request) => (await request.text()).length;
    expect((await throttle({ fetch, cost })(url, init)).status).toBe(200);
    const [first, ...retries] = seen.map(({ method, headers, body }) => ({ method, headers, body }));
    expect(first).toMatchObject({ method: 'POST', headers: init.headers, body: expect.stringContaining('a=1') });
    expect(first.body).toContain(first.headers['content-type']?.split('boundary=')[1] ?? '');
    expect(retries).toEqual([first, first]);
  });
});

test.each([
  ['a Request', (url, init) => [new Request(url, init)]],
  ['a Request with a stream', (url, init) => [new Request(url, { ...init, body: streamOf('a=1'), duplex: 'half' })]],
  ['a Request and options', (url, init) => [new Request(url, { method: 'POST', body: 'old' }), init]],
  ['a URL and a Request', (url, init) => [url, new Request(`${url}old`, init)]],
])('%s can be sent again', async (_, makeArguments) => {
  const collectThenRefuse = (response) => globalThis.gc() ?? response.writeHead(503, BRIEFLY).end();
  const { url, seen } = await startUpstream([collectThenRefuse, collectThenRefuse]);
  const init = { method: 'PUT', headers: { authorization: 'secret' }, body: 'a=1' };
  await throttle()(...makeArguments(url, init));
  expect(seen).toMatchObject(Array(3).fill({ ...init, url: '/' }));
});

test('what the caller changes after the call is not sent', async () => {
  const upstream = await startUpstream();
  const url = new URL('/1', upstream.url);
  const init = { method: 'POST', headers: { page: '1' }, body: Buffer.from('1') };
  const call = throttle()(url, init);
  url.pathname = '/2';
  init.headers.page = '2';
  init.body.fill('2');
  await call;
  expect(upstream.seen).toMatchObject([{ url: '/1', headers: { page: '1' }, body: '1' }]);
});

test("a runtime's own options reach fetch", async () => {
  const { url } = await startUpstream([[302, { location: '/moved' }]]);
  const dispatcher = new undici.Agent();
  onTestFinished(() => dispatcher.destroy());
  const connected = vi.fn();
  dispatcher.on('connect', connected);
  expect((await throttle()(url, { dispatcher, redirect: 'manual' })).status).toBe(302);
  expect(connected).toHaveBeenCalledOnce();
});

test('waiting requests share one listener on their signal', async () => {
  const { url } = await startUpstream();
  const limiter = createLimiter({ limits: '1/s', store: memoryStore({ clock: manualClock() }) });
  await limiter.block('api', '1s');
  const fetch = throttledFetch(limiter, { key: 'api', maxWait: Infinity });
  const controller = new AbortController();
  const calls = Promise.allSettled(Array.from({ length: 50 }, () => fetch(url, { signal: controller.signal })));
  await expect.poll(() => getEventListeners(controller.signal, 'abort')).toHaveLength(1);
  controller.abort();
  await calls;
});

test('it can be installed as the global fetch', async () => {
  const { url } = await startUpstream();
  vi.stubGlobal('fetch', throttle());
  onTestFinished(() => vi.unstubAllGlobals());
  expect((await fetch(url)).status).toBe(200);
});

test('an SDK takes it as its fetch option, for a streamed call that is first refused', async () => {
  const events = ['Hel', 'lo'].map((content) => `data: ${JSON.stringify({ choices: [{ delta: { content } }] })}\n\n`);
  const stream = [200, { 'content-type': 'text/event-stream' }, `${events.join('')}data: [DONE]\n\n`];
  const { url, seen } = await startUpstream([[429, { 'retry-after-ms': '5' }], stream]);
  const limiter = createLimiter({ limits: { tokens: '1000/hour', streams: concurrency({ limit: 1 }) } });
  const cost = async (request) => ({ tokens: (await request.json()).max_tokens });
  const fetch = throttledFetch(limiter, { key: 'model', cost });
  const openai = new OpenAI({ baseURL: url, apiKey: 'test-key', maxRetries: 0, fetch });

  const request = { model: 'fake', messages: [{ role: 'user', content: 'Hi' }], max_tokens: 100, stream: true };
  let answer = '';
  for await (const chunk of await openai.chat.completions.create(request)) answer += chunk.choices[0].delta.content;

  expect(answer).toBe('Hello');
  expect(seen.map(({ body }) => JSON.parse(body))).toEqual([request, request]);
  expect(seen[1].headers.authorization).toBe('Bearer test-key');
  await expect.poll(async () => (await limiter.peek('model')).limits).toMatchObject([{ used: 200 }, { used: 0 }]);
});

test.each([
  [{ maxRetries: 1 }, 'Write retries'],
  [{ retries: -1 }, 'retries must be'],
  [{ maxWait: '60' }, "'60s'"],
  [{ maxPause: -1 }, 'maxPause'],
  [{ fetch: 'fetch' }, 'fetch must be a function'],
  [{ key: '' }, 'A key must be'],
  [{ cost: 0.5 }, 'cost must be'],
  [{ tier: 7 }, 'tier must be'],
  [{ cost: { tokens: -1 } }, 'cost.tokens must be'],
  [{ priority: 'high' }, 'priority must be'],
  [{ group: {} }, 'group must be'],
  [{ headroom: 20 }, 'headroom must be'],
  [{ settle: 100 }, 'settle must be a function'],
])('the options %j are refused at set-up', (options, advice) => {
  expect(() => throttle(options)).toThrow(
    expect.objectContaining({ code: 'INVALID_CONFIG', message: expect.stringContaining(advice) }),
  );
});

test('options in place of the limiter are refused at set-up', () => {
  expect(() => throttledFetch({ limits: '1/s' })).toThrow('throttledFetch(createLimiter(');
});

test('a bad call rejects, and sends nothing', async () => {
  const { url, seen } = await startUpstream();
  await expect(throttle()('not a url')).rejects.toBeInstanceOf(TypeError);
  for (const options of [{ key: () => undefined }, { cost: () => Number.NaN }]) {
    await expect(throttle(options)(url)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
  }
  expect(seen).toEqual([]);
});

test.each([
  ['text', 'a=1', 'text/plain;charset=UTF-8'],
  ['a Blob', new Blob(['a=1'], { type: 'text/csv' }), 'text/csv'],
])(
  'options read the whole of a request with %s, with no clone for it to hold while it waits',
  async (_, body, type) => {
    const clone = vi.spyOn(Request.prototype, 'clone');
    onTestFinished(() => clone.mockRestore());
    const seen = [];
    const read = async (request) => {
      seen.push([request.method, request.url, Object.fromEntries(request.headers), await request.text()]);
      request.headers.delete('x-tenant');
      return 1;
    };
    const headers = { 'x-tenant': '7' };
    const send = throttle({ key: read, cost: read, group: read, fetch: async () => new Response() });
    const sent = send('http://127.0.0.1/chat', { method: 'PUT', headers, body });
    headers['x-tenant'] = 'changed';
    await sent;
    expect(seen).toEqual(
      Array(3).fill(['PUT', 'http://127.0.0.1/chat', { 'content-type': type, 'x-tenant': '7' }, 'a=1']),
    );
    expect(clone).not.toHaveBeenCalled();
  },
);
