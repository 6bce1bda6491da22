// Each call is made through plain fetch and through throttledFetch, and the server must see the same.
import { createLimiter } from 'headgate';
import { throttledFetch } from 'headgate/outbound';
import * as undici from 'undici';
import { describe, expect, onTestFinished, test } from 'vitest';
import { BRIEFLY, startUpstream } from './upstream.js';

/** Stands for a proxy or an mTLS agent: the server can tell what came through it. */
function markingAgent(mark) {
  const agent = new undici.Agent();
  onTestFinished(() => agent.destroy());
  return agent.compose(
    (dispatch) => (options, handler) => dispatch({ ...options, headers: { ...options.headers, via: mark } }, handler),
  );
}

const POST = { method: 'POST', body: 'a=1' };
const REFERRED = { referrer: 'http://app.test/page', referrerPolicy: 'unsafe-url' };

describe.each([
  ['the global fetch', globalThis],
  ["undici's own fetch", undici],
])('%s', (_, { fetch, Request }) => {
  test.each([
    ['a Request', (url) => [new Request(url, POST)], { body: 'a=1', headers: { 'content-length': '3' } }],
    [
      'a Request with a dispatcher',
      (url) => [new Request(url, { ...POST, dispatcher: markingAgent('own') })],
      { headers: { via: 'own' } },
    ],
    [
      'a Request with a dispatcher, and other options',
      (url) => [new Request(url, { dispatcher: markingAgent('own') }), { ...POST, dispatcher: undefined }],
      { body: 'a=1', headers: { via: 'own' } },
    ],
    [
      "a dispatcher in place of the Request's",
      (url) => [new Request(url, { dispatcher: markingAgent('own') }), { dispatcher: markingAgent('other') }],
      { headers: { via: 'other' } },
    ],
    ['a Request with a referrer', (url) => [new Request(url, REFERRED)], { headers: { referer: REFERRED.referrer } }],
    ['a referrer that options clear', (url) => [new Request(url, REFERRED), POST], { body: 'a=1' }],
    ['a referrer in the options', (url) => [url, REFERRED], { headers: { referer: REFERRED.referrer } }],
    [
      'a Request as the options',
      (url) => [url, new Request(`${url}old`, { ...POST, ...REFERRED })],
      { url: '/', body: 'a=1', headers: { referer: REFERRED.referrer } },
    ],
    [
      'inherited options',
      (url) => [url, Object.create({ ...POST, dispatcher: markingAgent('own') })],
      { body: 'a=1', headers: { via: 'own' } },
    ],
  ])('every try of %s is sent as plain fetch sends it', async (_, makeArguments, expected) => {
    const { url, seen } = await startUpstream([[200], [429, BRIEFLY], [429, BRIEFLY]]);
    const cost = async (request) => (await request.text()).length;
    const throttled = throttledFetch(createLimiter({ limits: '1000/s' }), { fetch, cost });
    for (const send of [fetch, throttled]) expect((await send(...makeArguments(url))).status).toBe(200);

    const [plain, ...tries] = seen.map(({ method, url, headers, body }) => ({ method, url, headers, body }));
    expect(plain).toMatchObject(expected);
    expect(tries).toEqual([plain, plain, plain]);
  });

  test("a Request's signal ends its wait", async () => {
    const { url } = await startUpstream();
    const limiter = createLimiter({ limits: '1/s' });
    await limiter.block('api', '30s');
    const controller = new AbortController();
    const call = throttledFetch(limiter, { fetch, key: 'api' })(new Request(url, { signal: controller.signal }));
    controller.abort('enough');
    await expect(call).rejects.toBe('enough');
  });
});
