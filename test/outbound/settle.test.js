import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { concurrency, createLimiter, manualClock, memoryStore } from 'headgate';
import { throttledFetch } from 'headgate/outbound';
import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { sharedRedis } from '../support/shared-redis.js';
import { until } from '../support/until.js';
import { BRIEFLY, startUpstream, streaming, tooMany } from './upstream.js';

const ESTIMATE = 100;
const RATE = { tokens: '1000/hour' };
const WITH_PLACE = { ...RATE, places: concurrency({ limit: 1 }) };
const MIB = 2 ** 20;

const byLength = async (response) => ({ tokens: (await response.text()).length });
const forEver = () => new Promise(() => {});

async function setUp(limits, replies, options, store = memoryStore({ clock: manualClock() })) {
  const limiter = createLimiter({ name: randomUUID(), limits, store });
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const used = async (name) => (await limiter.peek('api')).limits.find((limit) => limit.name === name)?.used ?? 0;
  return {
    ...(await startUpstream(replies)),
    limiter,
    fetch: throttledFetch(limiter, { key: 'api', cost: { tokens: ESTIMATE }, settle: byLength, ...options }),
    tokens: () => used('tokens'),
    places: () => used('places'),
    untilFree: () => until('the place is free', async () => (await used('places')) === 0),
    warnings: () => warn.mock.calls.map(([message]) => message),
  };
}

/** A `fetch` whose body is `count` chunks, each made only when it is asked for. */
function madeOnDemand(count, bytes) {
  const made = { chunks: 0 };
  const pull = (controller) =>
    made.chunks < count ? controller.enqueue(new Uint8Array(bytes).fill(++made.chunks)) : controller.close();
  return { made, fetch: async () => new Response(new ReadableStream({ pull }, { highWaterMark: 0 })) };
}

describe.each([
  ['a rate', RATE],
  ['a rate and a place', WITH_PLACE],
])('under %s', (_, limits) => {
  test.each([5, 1500])('a real cost of %i is counted by the time the caller has the body', async (length) => {
    const { fetch, url, tokens, places } = await setUp(limits, [[200, {}, 'x'.repeat(length)]]);
    expect(await (await fetch(url)).text()).toHaveLength(length);
    expect([await tokens(), await places()]).toEqual([length, 0]);
  });

  test('the copy gets bytes only as the caller reads them', async () => {
    const got = [];
    const settle = async ({ body }) => {
      for await (const chunk of body) got.push(...chunk);
      return { tokens: got.length };
    };
    const { fetch, url, tokens } = await setUp(limits, [], { settle, fetch: madeOnDemand(3, 1).fetch });
    const reader = (await fetch(url)).body.getReader();
    for (const expected of [[], [1], [1, 2], [1, 2, 3]]) {
      await nextTurn();
      expect([got, await tokens()]).toEqual([expected, ESTIMATE]);
      (await reader.read()).value?.fill(0);
    }
    expect(await tokens()).toBe(3);
  });

  test('a caller that never reads draws at most 64 KiB', async () => {
    const { made, fetch: endless } = madeOnDemand(Infinity, 1024);
    const { fetch, url } = await setUp(limits, [], { fetch: endless });
    const response = await fetch(url);
    await nextTurn();
    expect(made.chunks).toBe(limits.places ? 64 : 0);
    await response.body.cancel();
  });

  test.each([
    ['the caller cancels', ({ reader }) => reader.cancel()],
    ['the caller aborts', ({ controller }) => controller.abort()],
    ['the connection breaks', ({ seen }) => seen[0].response.destroy()],
  ])('when %s, upstream closes and the estimate stays, whatever settle makes of it', async (_, end) => {
    let failure;
    const settle = (response) =>
      byLength(response).catch((error) => {
        failure = error;
        return { tokens: 0 };
      });
    const { fetch, url, seen, tokens, untilFree, warnings } = await setUp(limits, [streaming], { settle });
    const controller = new AbortController();
    const reader = (await fetch(url, { signal: controller.signal })).body.getReader();
    await reader.read();
    await end({ reader, controller, seen });
    await until('upstream is closed and settle knows', () => seen[0].response.destroyed && failure);
    await untilFree();
    expect([await tokens(), warnings()]).toEqual([ESTIMATE, []]);
  });

  test('a response that is dropped unread ends its settle and its connection', async () => {
    const failures = [];
    const settle = (response) => byLength(response).catch((error) => void failures.push(error));
    const { fetch, url, seen, untilFree } = await setUp(limits, [streaming], { settle });
    expect(await fetch(url).then(({ status }) => status)).toBe(200);
    await until('it is collected', () => globalThis.gc() ?? (failures[0] && seen[0].response.destroyed));
    await untilFree();
  });

  test.each([
    ['gives nothing', () => {}, undefined],
    ['gives null', () => null, undefined],
    ['hangs', forEver, undefined],
    ['cancels its copy', (response) => response.body.cancel(), undefined],
    ['throws', () => JSON.parse('\x1b'), /estimate stays\. '[^\n]*\\u001b/],
    ['rejects with nothing', () => Promise.reject(), /estimate stays\. undefined/],
    ['gives a bad count', () => ({ tokens: Number.NaN }), /cost.tokens must be a whole number/],
    ['gives an unknown name', () => ({ token: 1 }), /no limit has that name/],
    ['gives the wrong form', () => 5, /settle takes the form that the cost had/],
  ])('a settle that %s keeps the estimate, and harms neither the caller nor the next', async (_, settle, warning) => {
    const { fetch, url, tokens, warnings } = await setUp(limits, [], { settle });
    for (const reply of ['reply 1', 'reply 2']) expect(await (await fetch(url)).text()).toBe(reply);
    expect(await tokens()).toBe(2 * ESTIMATE);
    expect(warnings()).toEqual(warning ? [expect.stringMatching(warning)] : []);
  });

  test('a slow settle counts late, after the caller has finished and dropped the response', async () => {
    let resume;
    const settle = (response) => new Promise((resolve) => (resume = resolve)).then(() => byLength(response));
    const { fetch, url, tokens, untilFree } = await setUp(limits, [], { settle });
    expect(await fetch(url).then((response) => response.text())).toBe('reply 1');
    await untilFree();
    globalThis.gc();
    await nextTurn();
    await nextTurn();
    resume();
    await expect.poll(tokens).toBe(7);
  });

  test.each([
    ['HEAD', 200],
    ['GET', 204],
  ])('a %s answered %i, with no body, is settled', async (method, status) => {
    const settle = async (response) => ({ tokens: response.status + (await response.text()).length });
    const { fetch, url, tokens, places } = await setUp(limits, [[status]], { settle });
    expect((await fetch(url, { method })).body).toBeNull();
    expect([await tokens(), await places()]).toEqual([status, 0]);
  });

  test('a cost in a header counts though nobody reads the body', async () => {
    const settle = ({ headers }) => ({ tokens: Number(headers.get('x-cost')) });
    const { fetch, url, tokens } = await setUp(limits, [[200, { 'x-cost': '42' }]], { settle });
    const response = await fetch(url);
    await expect.poll(tokens).toBe(42);
    expect(await response.text()).toBe('reply 1');
  });

  test.each([
    ['a retry succeeds', [[429, BRIEFLY]], {}, 200, ESTIMATE + 7],
    ['there are no retries', [tooMany(1)], { retries: 0 }, 429, 7],
    ['the pause is too long', [tooMany(600)], {}, 429, 7],
    ['the retry gets no permit', [[429, BRIEFLY]], { cost: { tokens: 600 } }, 429, 7],
  ])('when %s, only the response that is returned is settled', async (_, replies, options, status, expected) => {
    const calls = [];
    const settle = async (response, request) => {
      calls.push([response.status, await request.text()]);
      return byLength(response);
    };
    const { fetch, url, tokens, places } = await setUp(limits, replies, { settle, ...options }, memoryStore());
    const response = await fetch(url, { method: 'POST', body: new Blob(['a=1']).stream(), duplex: 'half' });
    await response.text();
    expect([response.status, await tokens(), await places()]).toEqual([status, expected, 0]);
    expect(calls).toEqual([[status, 'a=1']]);
  });

  test('the response and its copy are as fetch made them', async () => {
    const factsOf = ({ url, redirected, type, status, headers }) => [url, redirected, type, status, headers.get('x-a')];
    let copy;
    const settle = (response) => {
      copy = factsOf(response);
      response.headers.delete('x-a');
    };
    const replies = [
      [302, { location: '/moved' }],
      [201, { 'x-a': 'b' }],
    ];
    const { fetch, url } = await setUp(limits, replies, { settle });
    const response = await fetch(url);
    expect([factsOf(response), copy]).toEqual(Array(2).fill([`${url}moved`, true, 'basic', 201, 'b']));
    const { value } = await response.body.getReader({ mode: 'byob' }).read(new Uint8Array(5));
    expect(Buffer.from(value).toString()).toBe('reply');
  });
});

describe('a long body', () => {
  async function lengthOf({ body }) {
    let length = 0;
    for await (const chunk of body) length += chunk.length;
    return length;
  }

  test('is settled by a reader that keeps up', async () => {
    const settle = async (response) => ({ tokens: (await lengthOf(response)) / MIB });
    const { fetch, url, tokens } = await setUp(RATE, [], { settle, fetch: madeOnDemand(20, MIB).fetch });
    expect([await lengthOf(await fetch(url)), await tokens()]).toEqual([20 * MIB, 20]);
  });

  test('is not kept for one that falls 16 MiB behind', async () => {
    let resume;
    const settle = (response) => new Promise((resolve) => (resume = resolve)).then(() => byLength(response));
    const { fetch, url, tokens, warnings } = await setUp(RATE, [], { settle, fetch: madeOnDemand(17, MIB).fetch });
    expect(await lengthOf(await fetch(url))).toBe(17 * MIB);
    resume();
    await expect.poll(warnings).toEqual([expect.stringContaining('16 MiB behind')]);
    expect(await tokens()).toBe(ESTIMATE);
  });
});

describe('the place', () => {
  test('is held to the end of the body, though the cost is known at once', async () => {
    const { fetch, url, seen, tokens, places } = await setUp(WITH_PLACE, [streaming], {
      settle: () => ({ tokens: 1 }),
    });
    const text = (await fetch(url)).text();
    await nextTurn();
    expect(await places()).toBe(1);
    seen[0].response.end('last');
    expect([await text, await tokens(), await places()]).toEqual(['first last', 1, 0]);
  });

  test('is freed when a small body is never read, which is settled if it is read later', async () => {
    const { fetch, url, tokens, untilFree } = await setUp(WITH_PLACE);
    const response = await fetch(url);
    await untilFree();
    expect(await tokens()).toBe(ESTIMATE);
    expect([await response.text(), await tokens()]).toEqual(['reply 1', 7]);
  });

  test('goes to the next waiter only once the real cost is counted', async () => {
    const { fetch, url, seen } = await setUp(WITH_PLACE, [[200, {}, 'x'.repeat(1000)]]);
    const first = fetch(url).then((response) => response.text());
    await expect(fetch(url)).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
    expect([(await first).length, seen.length]).toEqual([1000, 1]);
  });
});

describe('on Redis', () => {
  const redis = sharedRedis();

  test.each([
    ['closes the store', ({ store, client }) => store.close().then(() => client.disconnect())],
    ['quits its client', ({ client }) => client.quit()],
  ])('the correction is not lost if the caller %s as soon as it has the body', async (_, stop) => {
    const client = new Redis(redis.url);
    const store = redisStore({ client, timeout: '20s' });
    const { fetch, url, limiter } = await setUp(WITH_PLACE, [], {}, store);
    await (await fetch(url)).text();
    await stop({ store, client });
    const otherStore = redisStore({ client: redis.client, timeout: '20s' });
    const other = createLimiter({ name: limiter.name, limits: WITH_PLACE, store: otherStore });
    expect((await other.peek('api')).limits).toMatchObject([{ used: 7 }, { used: 0 }]);
  });
});
