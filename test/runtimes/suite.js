import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startRedis } from '../support/redis-server.js';
import { startUpstashBridge } from '../support/upstash-bridge.js';
import { RUNTIMES, startRuntime } from './runtimes.js';

const START_UP_LINES = /^(Listening on |▲ Next\.js |- (Local|Network): |✓ ).*\n/gm;

const atOnce = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)));
const countOf = (items, test) => items.filter(test).length;

/** What app.js must do on every runtime. `commandOf` is as in `RUNTIMES`, and the app is served under `basePath`. */
export function runtimeSuite(commandOf, basePath = '') {
  let redis;
  let bridge;
  let runtime;

  beforeAll(async () => {
    redis = await startRedis();
    bridge = await startUpstashBridge(redis);
    runtime = await startRuntime(commandOf, bridge);
  });
  afterAll(async () => {
    await runtime?.stop();
    await bridge?.stop();
    await redis?.stop();
  });
  afterEach(() => {
    const output = runtime.output.replace(START_UP_LINES, '');
    runtime.output = '';
    expect(output, 'The runtime printed an error or a warning.').toBe('');
  });

  const clientOf = (prefix) => {
    const get = (path, signal = AbortSignal.timeout(20_000)) =>
      fetch(runtime.url + basePath + prefix + path, { signal });
    const json = async (path) => (await get(path)).json();
    const status = async (path) => {
      const response = await get(path);
      await response.arrayBuffer();
      return response.status;
    };
    return { get, json, status };
  };

  describe.each(['memory', 'redis', 'custom'])('on the %s store', (store) => {
    const { get, json, status } = clientOf(`/${store}`);

    test('overlapping calls get exactly the limit', async () => {
      const decisions = await atOnce(30, () => json('/direct?key=a'));
      const remaining = decisions.filter((decision) => decision.allowed).map((decision) => decision.remaining);
      expect(remaining.sort()).toEqual([0, 1, 2, 3, 4]);
      expect(countOf(decisions, (decision) => decision.degraded)).toBe(0);
    });

    test.each(['web', 'hono'])('/%s serves exactly the limit of overlapping requests', async (adapter) => {
      const responses = await atOnce(20, () => get(`/${adapter}?key=a`));
      const refusals = responses.filter((response) => response.status === 429);
      expect([countOf(responses, (response) => response.ok), refusals.length]).toEqual([5, 15]);
      const { headers } = refusals[0];
      expect(headers.get('ratelimit-limit')).toBe('5');
      expect(await refusals[0].json()).toEqual({
        error: 'too_many_requests',
        retryAfter: Number(headers.get('retry-after')),
      });
    });

    test('an IPv6 subnet is one client', async () => {
      expect([await status('/address?key=2001:db8::1'), await status('/address?key=2001:db8::2')]).toEqual([200, 429]);
    });

    test('a refund made after the response reaches the store', async () => {
      expect(await status('/failures?key=a')).toBe(200);
      await expect.poll(() => status('/failures?key=a&status=401')).toBe(401);
      expect(await status('/failures?key=a')).toBe(429);
    });

    test('waiters in different requests are all served, at the pace of the limit', async () => {
      const permits = await atOnce(6, () => json('/paced?key=a'));
      expect(permits).toMatchObject(Array(6).fill({ allowed: true, degraded: false }));
      const times = (await json('/paced/history?key=a')).map((entry) => entry.at);
      expect(times).toHaveLength(6);
      expect(Math.min(...times.slice(1).map((at, index) => times[index] - at))).toBeGreaterThanOrEqual(100);
    });

    test('a waiter whose request has ended holds up nobody', async () => {
      await json('/paced?key=b');
      await status('/paced/abandon?key=b');
      expect(await atOnce(2, () => json('/paced?key=b'))).toMatchObject([{ allowed: true }, { allowed: true }]);
    });

    test('requests take turns under a concurrency limit', async () => {
      const together = await atOnce(8, () => json('/pair?key=a'));
      expect(together.filter((count) => count !== 1 && count !== 2)).toEqual([]);
    });

    test.each(['web', 'hono'])('/%s holds a place until the stream ends', async (adapter) => {
      const path = `/${adapter}/stream?key=${adapter}`;
      const streaming = await get(path);
      expect([streaming.status, await status(path)]).toEqual([200, 429]);
      await status(`/open?key=${adapter}`);
      await streaming.text();
      await expect.poll(() => status(path)).toBe(200);
    });

    test.each(['web', 'hono'])('/%s frees the place of a client that leaves in mid-stream', async (adapter) => {
      const path = `/${adapter}/stream?key=leaving-${adapter}`;
      const leaving = new AbortController();
      expect((await get(path, leaving.signal)).status).toBe(200);
      leaving.abort();
      await expect
        .poll(async () => {
          const response = await get(path);
          await response.body.cancel();
          return response.status;
        })
        .toBe(200);
      // workerd logs the broken connection itself.
      runtime.output = runtime.output.replace(/^.*(disconnected|Network connection lost).*\n(stack:.*\n)?/gm, '');
    });

    test('a lease is renewed though the request that took the first one has ended', async () => {
      await status('/leased/touch?key=first');
      const holding = status('/leased/hold?key=held');
      const peek = () => json('/leased/peek?key=held');
      await expect.poll(peek).toMatchObject({ allowed: false });
      // Only the runtime's own timers are under test here, so a manual clock cannot stand in.
      await sleep(1600);
      await expect.poll(peek).toMatchObject({ allowed: false });
      await status('/open?key=held');
      expect(await holding).toBe(200);
      expect(await peek()).toMatchObject({ allowed: true });
    });

    test('throttledFetch passes each body through', async () => {
      const bodies = await atOnce(3, async (index) => (await get(`/outbound?key=${index}`)).text());
      expect(bodies).toEqual(['0', '1', '2']);
    });

    test.each([
      ['read', expect.stringContaining('WRONGPASS')],
      ['cancel', ''],
      ['no-body', ''],
    ])("throttledFetch frees its place though the request ends with the reply's body: %s", async (ending, text) => {
      const replies = await atOnce(2, () => json(`/outbound/held?ending=${ending}`));
      expect(replies).toEqual(Array(2).fill({ status: 401, text }));
    });

    test.each([
      ['read', (text) => text.length + '[]'.length],
      ['cancel', () => 500],
      ['no-body', () => 0],
    ])("throttledFetch settles though the request ends with the reply's body: %s", async (ending, bytesOf) => {
      const { status, text } = await json(`/outbound/settled?key=${ending}`);
      expect([status, text.includes('WRONGPASS')]).toEqual([401, ending === 'read']);
      const used = async () => (await json(`/outbound/settled/peek?key=${ending}`)).limits.map(({ used }) => used);
      await expect.poll(used).toEqual([bytesOf(text), 0]);
    });
  });

  test('with Redis frozen every request is answered and limited, and calls return to it afterwards', async () => {
    const { json } = clientOf('/outage');
    await expect.poll(() => json('?key=before')).toMatchObject({ degraded: false });
    redis.freeze();
    onTestFinished(redis.thaw);
    const decisions = [...(await atOnce(10, () => json('?key=a'))), ...(await atOnce(10, () => json('?key=a')))];
    expect(countOf(decisions, (decision) => decision.degraded)).toBe(20);
    expect(countOf(decisions, (decision) => decision.allowed)).toBe(5);
    redis.thaw();
    await expect.poll(() => json('?key=after')).toMatchObject({ degraded: false });
  });

  // Last, since Deno gives its notice about signals only once, and no other test may bring it.
  test('both a cost function and the handler read the body', async () => {
    for (const adapter of ['web', 'hono']) {
      const url = `${runtime.url}${basePath}/memory/${adapter}/body?key=a`;
      const response = await fetch(url, { method: 'POST', body: 'four' });
      expect([response.headers.get('ratelimit-remaining'), await response.text()]).toEqual(['5', 'four']);
    }
    if (commandOf !== RUNTIMES.Deno) return;
    await expect.poll(() => runtime.output).toMatch(/^Deno.serve: request.signal.*\n$/);
    runtime.output = '';
  });
}
