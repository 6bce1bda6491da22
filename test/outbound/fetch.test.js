import { randomUUID } from 'node:crypto';
import { concurrency, createLimiter, manualClock, memoryStore } from 'headgate';
import { throttledFetch } from 'headgate/outbound';
import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { sharedRedis } from '../support/shared-redis.js';
import { until } from '../support/until.js';
import { startUpstream, streaming, tooMany } from './upstream.js';

const redis = sharedRedis();

describe.each(['memory', 'Redis'])('on %s', (kind) => {
  /** `other` stands for another process: on Redis it shares nothing with `limiter` but the server. */
  async function setUp(limits, replies, options) {
    const clock = manualClock();
    const memory = memoryStore({ clock });
    const name = randomUUID();
    const [limiter, other] = [1, 2].map(() =>
      createLimiter({
        name,
        limits,
        store: kind === 'memory' ? memory : redisStore({ client: redis.client, clock, timeout: '20s' }),
      }),
    );
    const upstream = await startUpstream(replies, clock);
    const status = () => other.peek(upstream.host);
    /** Waits for the key to be refused, moves the clock to the end of that wait, and returns its length. */
    async function sitOut(reason) {
      await until(`the key is ${reason}`, async () => (await status()).reason === reason);
      const { retryAfterMs } = await status();
      clock.advance(retryAfterMs);
      return retryAfterMs;
    }
    return { ...upstream, clock, limiter, other, status, sitOut, fetch: throttledFetch(limiter, options) };
  }

  describe('pacing', () => {
    test('requests wait their turn, in order', async () => {
      const { fetch, url, seen, sitOut } = await setUp('1/10s');
      for (const call of ['a', 'b', 'c'].map((path) => fetch(url + path))) {
        await call;
        await sitOut('limited');
      }
      expect(seen.map(({ url, at }) => `${url} ${at}`)).toEqual(['/a 0', '/b 10000', '/c 20000']);
    });

    test('a redirect that fetch follows is not charged', async () => {
      const { fetch, url, seen, status } = await setUp('5/hour', [[302, { location: '/moved' }]]);
      await fetch(url);
      expect([seen.length, (await status()).remaining]).toEqual([2, 4]);
    });

    test('each host has its own allowance', async () => {
      const { fetch, url } = await setUp('1/hour');
      const second = await startUpstream();
      expect([(await fetch(url)).status, (await fetch(second.url)).status]).toEqual([200, 200]);
      await expect(fetch(url)).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED', decision: { reason: 'limited' } });
    });

    test('key and cost may be functions, and both may read the body', async () => {
      const { fetch, url, seen, other } = await setUp({ requests: '5/min', tokens: '100/min' }, [], {
        key: async (request) => [request.headers.get('x-team'), (await request.json()).model],
        cost: async (request) => ({ tokens: (await request.json()).tokens }),
      });
      const body = '{"model":"small","tokens":40}';
      await fetch(url, { method: 'POST', headers: { 'x-team': 'red' }, body });
      expect(seen[0].body).toBe(body);
      expect((await other.peek(['red', 'small'])).limits).toMatchObject([{ used: 1 }, { used: 40 }]);
    });

    test('an aborted wait rejects with the reason, and sends nothing', async () => {
      const { fetch, url, seen } = await setUp('1/10s');
      await fetch(url);
      const controller = new AbortController();
      const { signal } = controller;
      const calls = Promise.allSettled([fetch(url, { signal }), fetch(new Request(url, { signal }))]);
      await new Promise(setImmediate);
      globalThis.gc();
      controller.abort('enough');
      expect(await calls).toEqual(Array(2).fill({ status: 'rejected', reason: 'enough' }));
      expect(seen).toHaveLength(1);
    });
  });

  describe('pauses and retries', () => {
    test('a 429 pauses every process, and its retry is charged and queued like any call', async () => {
      const { fetch, url, seen, sitOut, status } = await setUp('1/10s', [tooMany(3)]);
      const call = fetch(url);
      await until('the key is paused', async () => (await status()).reason === 'blocked');
      expect(await sitOut('blocked')).toBe(10_000);
      expect(await (await call).text()).toBe('reply 2');
      expect(seen.map(({ at }) => at)).toEqual([0, 10_000]);
      expect((await status()).remaining).toBe(0);
    });

    test.each([
      ['seconds', { 'retry-after': '7' }, 7000],
      ['a date', { date: 'Mon, 04 Jan 2010 12:00:00 GMT', 'retry-after': 'Mon, 04 Jan 2010 12:00:30 GMT' }, 30_000],
      ['a past date', { 'retry-after': 'Mon, 04 Jan 2010 12:00:30 GMT' }, 1000],
      ['a list', { 'retry-after': '30,120' }, 30_000],
      ['two headers', { 'retry-after': ['30', '120'] }, 30_000],
      ['garbage', { 'retry-after': 'soon' }, 1000],
    ])('Retry-After as %s', async (_, headers, pauseMs) => {
      const { fetch, url, seen, sitOut } = await setUp('100/s', [[429, headers]]);
      const call = fetch(url);
      expect(await sitOut('blocked')).toBe(pauseMs);
      expect((await call).status).toBe(200);
      expect(seen[1].at).toBe(pauseMs);
    });

    test.each([
      ['no hint', [429]],
      ['a wait of 0', tooMany(0)],
    ])('with %s the pause doubles, and the last response is returned when retries run out', async (_, refusal) => {
      const { fetch, url, sitOut } = await setUp('100/s', Array(3).fill(refusal));
      const call = fetch(url);
      expect([await sitOut('blocked'), await sitOut('blocked')]).toEqual([1000, 2000]);
      expect(await (await call).text()).toBe('reply 3');
      expect(await sitOut('blocked')).toBe(4000);
    });

    test('it doubles once for requests refused together, from call to call, until one passes', async () => {
      const held = [];
      const together = (response) => held.push(response) === 3 && held.map((each) => each.writeHead(429).end());
      const replies = [together, together, together, [429], [200], [429]];
      const { fetch, url, sitOut } = await setUp('100/s', replies, { retries: 0 });
      await Promise.all([fetch(url), fetch(url), fetch(url)]);
      expect(await sitOut('blocked')).toBe(1000);
      await fetch(url);
      expect(await sitOut('blocked')).toBe(2000);
      await fetch(url);
      await fetch(url);
      expect(await sitOut('blocked')).toBe(1000);
    });

    test('successes that each use the last of a quota do not lengthen the pause', async () => {
      const lastOne = [200, { 'x-ratelimit-remaining': '0' }];
      const { fetch, url, sitOut } = await setUp('100/s', [lastOne, [429], lastOne, lastOne]);
      await fetch(url);
      const call = fetch(url);
      expect([await sitOut('blocked'), await sitOut('blocked')]).toEqual([1000, 2000]);
      await call;
      expect(await sitOut('blocked')).toBe(1000);
      await fetch(url);
      expect(await sitOut('blocked')).toBe(1000);
    });

    test.each([
      ['a success with nothing left', 'GET', [200, { ratelimit: '"min";r=0;t=9' }]],
      ['a 503 to a POST', 'POST', [503, { 'retry-after': '9' }]],
    ])('%s is returned, and pauses the key', async (_, method, reply) => {
      const { fetch, url, status } = await setUp('100/s', [reply]);
      expect((await fetch(url, { method })).status).toBe(reply[0]);
      expect(await status()).toMatchObject({ reason: 'blocked', retryAfterMs: 9000 });
    });

    test('no response can pause for longer than maxPause', async () => {
      const { fetch, url, status } = await setUp('100/s', [tooMany('9'.repeat(400))]);
      expect((await fetch(url)).status).toBe(429);
      expect((await status()).retryAfterMs).toBe(3_600_000);
      await expect(fetch(url)).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED', decision: { reason: 'blocked' } });
    });

    test('maxWait covers all the waits of a call', async () => {
      const { fetch, url, sitOut } = await setUp('100/s', [tooMany(40), tooMany(40)]);
      const call = fetch(url);
      await sitOut('blocked');
      expect(await (await call).text()).toBe('reply 2');
    });

    test("when the limiter's own wait is too long for a retry, the refusal is returned with its body", async () => {
      const { fetch, url } = await setUp('1/hour', [tooMany(1)]);
      expect(await (await fetch(url)).text()).toBe('reply 1');
    });

    test('an abort between tries rejects', async () => {
      const { fetch, url, status } = await setUp('100/s', [tooMany(30)]);
      const controller = new AbortController();
      const call = fetch(url, { signal: controller.signal });
      await until('the key is paused', async () => (await status()).reason === 'blocked');
      controller.abort('enough');
      await expect(call).rejects.toBe('enough');
    });
  });

  describe('a concurrency place', () => {
    const ONE = concurrency({ limit: 1 });
    const untilFree = (status) => expect.poll(async () => (await status()).allowed).toBe(true);

    test('is held until the body ends', async () => {
      const { fetch, url, seen, status } = await setUp(ONE, [streaming]);
      const response = await fetch(url);
      const next = fetch(url);
      expect((await status()).allowed).toBe(false);
      expect(seen).toHaveLength(1);
      seen[0].response.end('last');
      expect(await response.text()).toBe('first last');
      expect((await next).status).toBe(200);
    });

    test.each([
      ['the body is cancelled', ({ response }) => response.body.cancel()],
      ['the caller aborts', ({ controller }) => controller.abort()],
      ['the connection breaks', ({ seen }) => seen[0].response.destroy()],
    ])('is freed when %s', async (_, end) => {
      const { fetch, url, seen, status } = await setUp(ONE, [streaming]);
      const controller = new AbortController();
      const response = await fetch(url, { signal: controller.signal });
      globalThis.gc();
      expect((await status()).allowed).toBe(false);
      await end({ response, controller, seen });
      await untilFree(status);
      await expect(response.text()).rejects.toThrow();
    });

    test.each([
      ['a small body is never read', [200]],
      ['there is no body', [204]],
      ['the request fails', (response) => response.destroy()],
    ])('is freed when %s', async (_, reply) => {
      const { fetch, url, status } = await setUp(ONE, [reply]);
      const outcome = await fetch(url).catch((error) => error);
      await untilFree(status);
      expect(outcome).toBeInstanceOf(typeof reply === 'function' ? TypeError : Response);
    });

    test('is freed when a large body is dropped unread', async () => {
      const { fetch, url, status } = await setUp(ONE, [[200, {}, Buffer.alloc(2 ** 22)]]);
      const isHeld = async (response) => response.ok && !(await status()).allowed;
      expect(await fetch(url).then(isHeld)).toBe(true);
      await untilFree(() => globalThis.gc() ?? status());
    });

    test('is not held between tries', async () => {
      const { fetch, url, sitOut } = await setUp(ONE, [(response) => response.writeHead(429).write('.')]);
      const call = fetch(url);
      await sitOut('blocked');
      expect((await call).status).toBe(200);
    });

    test('is held until a reader with its own buffer comes to the end', async () => {
      const { fetch, url, seen, status } = await setUp(ONE, [streaming]);
      const reader = (await fetch(url)).body.getReader({ mode: 'byob' });
      const read = async () => Buffer.from((await reader.read(new Uint8Array(4))).value).toString();
      expect([await read(), await read(), (await status()).allowed]).toEqual(['firs', 't ', false]);
      const last = reader.read(new Uint8Array(4));
      seen[0].response.end();
      expect((await last).done).toBe(true);
      await untilFree(status);
    });

    test("leaves a custom fetch's chunks usable by their owner", async () => {
      const chunk = new TextEncoder().encode('ok');
      const answer = async () => new Response(ReadableStream.from([chunk, new Uint8Array(), chunk]));
      const { fetch, url } = await setUp(ONE, [], { fetch: answer });
      expect([await (await fetch(url)).text(), chunk.length]).toEqual(['okok', 2]);
    });

    test('passes on a status text that is not Latin-1', async () => {
      const reply = ({ socket }) => socket.end('HTTP/1.1 200 成功\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok');
      const { fetch, url } = await setUp(ONE, [reply, reply]);
      const [plain, response] = [await globalThis.fetch(url), await fetch(url)];
      expect([response.statusText, await response.text()]).toEqual([plain.statusText, 'ok']);
    });

    test('leaves the response as fetch made it', async () => {
      const headers = { 'set-cookie': ['a=1', 'b=2'] };
      const { fetch, url } = await setUp(ONE, [
        [302, { location: '/moved' }],
        [999, headers],
      ]);
      const response = await fetch(url);
      for (const each of [response.clone(), response]) {
        expect([each.url, each.redirected, each.type, each.status, each.ok]).toEqual([
          `${url}moved`,
          true,
          'basic',
          999,
          false,
        ]);
        expect(each.headers.getSetCookie()).toEqual(['a=1', 'b=2']);
        expect(await each.text()).toBe('reply 2');
      }
    });
  });
});

describe('when the limiter cannot enforce a pause, the retry still waits', () => {
  async function expectWait(options) {
    const { url, seen } = await startUpstream([[429, { 'retry-after-ms': '100' }]], performance);
    const response = await throttledFetch(createLimiter({ name: 'api', limits: '100/s', ...options }))(url);
    expect(response.status).toBe(200);
    // Timers may fire up to a millisecond early.
    expect(seen[1].at - seen[0].at).toBeGreaterThanOrEqual(99);
  }

  test('in shadow mode', () => expectWait({ shadow: true }));

  test('with Redis out of reach', async () => {
    const closed = new Redis(redis.url);
    await closed.quit();
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    await expectWait({ store: redisStore({ client: closed }), onStoreError: 'local' });
  });
});
