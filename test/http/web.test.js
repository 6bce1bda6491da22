// What only the standard Request and Response call for. The handlers are called as an edge runtime would.
import { createServer } from 'node:http';
import { createAdaptorServer } from '@hono/node-server';
import { concurrency, createLimiter } from 'headgate';
import { rateLimit } from 'headgate/hono';
import { withRateLimit } from 'headgate/web';
import { Hono } from 'hono';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { listen, send } from './support/client.js';

const WRAPPERS = {
  web: withRateLimit,
  hono: (handler, options) =>
    new Hono()
      .onError((error) => Promise.reject(error))
      .use(rateLimit(options))
      .all('/', (c) => handler(c.req.raw)).fetch,
};

// These tests make a handler for each request, which brings a warning.
beforeAll(() => void vi.spyOn(console, 'warn').mockImplementation(() => {}));

const request = (init) => new Request('http://127.0.0.1/', init);
const key = () => 'k';
const endless = () => new Response(new ReadableStream());

describe.each(Object.keys(WRAPPERS))('%s', (name) => {
  const wrap = WRAPPERS[name];

  /** `done()` waits as a runtime does, for all that was passed to `waitUntil`. */
  function runtime() {
    const work = [];
    return { work, waitUntil: (promise) => work.push(promise), done: () => Promise.all(work) };
  }

  test.each([undefined, () => null, () => 'unknown'])('fails with no key and no address', async (address) => {
    await expect(wrap(() => new Response(), { limits: '5/min', address })(request())).rejects.toMatchObject({
      code: 'INVALID_CONFIG',
      message: expect.stringMatching(/no key and no client address.*Pass key, or address/),
    });
  });

  test('needs only trustProxy behind a proxy', async () => {
    const handle = wrap(() => new Response(), { limits: '1/hour', trustProxy: 1 });
    const from = async (sender) => (await handle(request({ headers: { 'x-forwarded-for': sender } }))).status;
    expect([await from('192.0.2.1'), await from('192.0.2.2'), await from('::1, 192.0.2.1')]).toEqual([200, 200, 429]);
  });

  test('adds headers to a redirect, whose own are immutable', async () => {
    const redirect = () => Response.redirect('http://127.0.0.1/next', 307);
    const handle = wrap(redirect, { limits: '1/min', key, onLimited: redirect });
    for (const retryAfter of [null, '60']) {
      const { status, headers } = await handle(request());
      expect([status, headers.get('location')]).toEqual([307, 'http://127.0.0.1/next']);
      expect([headers.get('ratelimit-limit'), headers.get('retry-after')]).toEqual(['1', retryAfter]);
    }
  });

  test.each(['all', 'failures'])('passes on a fetched response whole, counting %s', async (count) => {
    const upstream = await listen(createServer((_req, res) => res.setHeader('set-cookie', ['a=1', 'b=2']).end('body')));
    const response = await wrap(() => fetch(upstream), { limits: '5/min', key, count })(request());
    expect([response.headers.get('ratelimit-remaining'), response.headers.getSetCookie()]).toEqual([
      '4',
      ['a=1', 'b=2'],
    ]);
    expect(await response.text()).toBe('body');
  });

  test('leaves the response alone when there is nothing to do at its end', async () => {
    const [response, context] = [endless(), runtime()];
    expect(await wrap(() => response, { limits: '5/min', key })(request(), {}, context)).toBe(response);
    expect(context.work).toEqual([]);
  });

  test('refuses by default when onLimited gives no response', async () => {
    const handle = wrap(() => new Response(), { limits: '0/min', key, onLimited() {} });
    expect((await handle(request())).status).toBe(429);
  });

  test('gives the refund to waitUntil, even if nobody reads the body', async () => {
    const [limiter, context] = [createLimiter({ limits: '1/hour' }), runtime()];
    const count = () => new Promise((resolve) => setImmediate(resolve, false));
    await wrap(() => new Response('ok'), { limiter, key, count })(request(), {}, context);
    await context.done();
    expect((await limiter.peek('k')).remaining).toBe(1);
  });

  test.each([
    ['the body is cancelled', (response) => response.body.cancel()],
    ['the request is aborted', (_response, controller) => controller.abort()],
  ])('frees the place when %s', async (_when, leave) => {
    const limiter = createLimiter({ limits: concurrency({ limit: 1 }) });
    const [controller, context] = [new AbortController(), runtime()];
    const sent = request({ signal: controller.signal });
    const response = await wrap(endless, { limiter, key })(sent, {}, context);
    expect((await limiter.peek('k')).remaining).toBe(0);
    await leave(response, controller);
    await context.done();
    expect((await limiter.peek('k')).remaining).toBe(1);
  });

  test('frees the place when an outer layer drops the response unread', async () => {
    const limiter = createLimiter({ limits: concurrency({ limit: 1 }) });
    const remaining = async () => (await limiter.peek('k')).remaining;
    const whileHeld = async (response) => [response.status, await remaining()];
    expect(await wrap(endless, { limiter, key })(request()).then(whileHeld)).toEqual([200, 0]);
    await expect.poll(() => globalThis.gc() ?? remaining(), { timeout: 5000 }).toBe(1);
  });

  test('frees the place of a HEAD request, whose stream is dropped', async () => {
    const [limiter, context] = [createLimiter({ limits: concurrency({ limit: 1 }) }), runtime()];
    await wrap(endless, { limiter, key })(request({ method: 'HEAD' }), {}, context);
    await context.done();
    expect((await limiter.peek('k')).remaining).toBe(1);
  });

  describe('a function that reads the body', () => {
    const post = (body = '{"n":3}') => request({ method: 'POST', body, duplex: 'half' });
    const echo = async (sent) => new Response(await sent.text());
    const rawOf = (given) => given.req?.raw ?? given;
    const reading = (result) => async (given) => ((await rawOf(given).json()).n === 3 ? result : Promise.reject());
    const results = { key: 'k', cost: 1, tier: 'pro', limits: '5/hour', skip: false, address: '192.0.2.1' };
    const usual = { limits: '5/hour', tiers: { pro: '5/hour' }, address: () => '192.0.2.1' };

    test.each(Object.keys(results))('leaves it for the handler, as %s', async (option) => {
      const response = await wrap(echo, { ...usual, [option]: reading(results[option]) })(post());
      expect([response.headers.get('ratelimit-remaining'), await response.text()]).toEqual(['4', '{"n":3}']);
    });

    test('leaves it for the other functions, for other middlewares and for onLimited', async () => {
      const all = Object.fromEntries(Object.entries(results).map(([option, result]) => [option, reading(result)]));
      const onLimited = (_decision, given) => echo(rawOf(given));
      const inner = wrap(() => Response.error(), { limits: '0/hour', key: reading('k'), onLimited });
      expect(await (await wrap(inner, { ...usual, ...all })(post())).text()).toBe('{"n":3}');
    });

    test.each([
      ['text', async (given) => (await (given.req ?? given).text()).length],
      ['arrayBuffer', async (given) => (await (given.req ?? given).arrayBuffer()).byteLength],
      ['blob', async (given) => (await (given.req ?? given).blob()).size],
      ['formData', async (given) => Number((await (given.req ?? given).formData()).get('n'))],
      ['its stream', async (given) => rawOf(given).body && (await new Response(rawOf(given).body).text()).length],
      ['a clone', async (given) => (await rawOf(given).clone().text()).length],
    ])('may do so by %s', async (_how, cost) => {
      const response = await wrap(echo, { limits: '5/hour', key, cost })(post(new URLSearchParams({ n: 3 })));
      expect([response.headers.get('ratelimit-remaining'), await response.text()]).toEqual(['2', 'n=3']);
    });

    test('may read only its start', async () => {
      const cost = async (given) => (await rawOf(given).body.getReader().read()).value.length;
      const body = ReadableStream.from(['ab', 'cde'].map((text) => new TextEncoder().encode(text)));
      const response = await wrap(echo, { limits: '5/hour', key, cost })(post(body));
      expect([response.headers.get('ratelimit-remaining'), await response.text()]).toEqual(['3', 'abcde']);
    });

    test('leaves it whole across a garbage collection', async () => {
      async function echoLater(sent) {
        for (let round = 0; round < 3; round++) await new Promise((resolve) => setTimeout(resolve, 0, globalThis.gc()));
        return echo(sent);
      }
      expect(await (await wrap(echoLater, { limits: '5/hour', key: reading('k') })(post())).text()).toBe('{"n":3}');
    });

    test('gets the Request itself, which is not cloned unless it is read, and is left as it was', async () => {
      const sent = post();
      const clone = vi.spyOn(sent, 'clone');
      const keyIfSame = (given) => (rawOf(given) === sent ? 'k' : Promise.reject());
      await wrap(() => new Response(), { limits: '5/hour', key: keyIfSame })(sent);
      expect(clone).not.toHaveBeenCalled();
      expect(Object.getPrototypeOf(sent)).toBe(Request.prototype);
    });

    test('works through a proxy that binds its methods to the Request behind it', async () => {
      const get = (target, name) => (typeof target[name] === 'function' ? target[name].bind(target) : target[name]);
      const response = await wrap(echo, { limits: '5/hour', key: reading('k') })(new Proxy(post(), { get }));
      expect(await response.text()).toBe('{"n":3}');
    });

    test("works on @hono/node-server's own kind of Request", async () => {
      const fetch = wrap(echo, { limits: '5/hour', key: reading('k'), cost: reading(2) });
      const url = await listen(createAdaptorServer({ fetch, overrideGlobalObjects: false }));
      const { headers, body } = await send(url, {}, { method: 'POST', body: '{"n":3}' });
      expect([headers['ratelimit-remaining'], body]).toEqual(['3', '{"n":3}']);
    });
  });

  test('reports afresh on a Request that is sent again, even at once', async () => {
    const [handle, same] = [wrap(() => new Response(), { limits: '2/hour', key }), request()];
    const responses = await Promise.all([handle(same), handle(same), handle(same)]);
    expect(responses.map(({ headers }) => headers.get('ratelimit-remaining'))).toEqual(['1', '0', '0']);
    const other = await wrap(() => new Response(), { limits: '9/hour', key })(same);
    expect(other.headers.get('ratelimit-limit')).toBe('9');
  });
});

test("web passes the runtime's other arguments on", async () => {
  const handle = withRateLimit((_request, env) => new Response(env.greeting), {
    limits: '1/hour',
    key: (_request, env) => env.user,
  });
  expect(await (await handle(request(), { greeting: 'hi', user: 'a' })).text()).toBe('hi');
  expect((await handle(request(), { user: 'b' })).status).toBe(200);
});

test('web lets a handler return nothing, as on Bun after an upgrade', async () => {
  expect(await withRateLimit(() => undefined, { limits: '1/hour', key })(request())).toBeUndefined();
});
