import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { concurrency, createLimiter } from 'headgate';
import { describe, expect, test, vi } from 'vitest';
import { until } from '../../support/until.js';
import { latch, open, send, times } from '../support/client.js';

export function endings({ start }) {
  /** One place at a time. A request is refunded unless it is cut short. */
  async function onePlace(handle, options) {
    const limiter = createLimiter({ limits: { places: concurrency({ limit: 1 }), calls: '9/hour' } });
    const app = await start({ limiter, key: () => 'k', count: () => false, ...options }, { handle });
    const used = async () => (await limiter.peek('k')).limits.map((status) => status.used);
    return { ...app, expectUsed: ({ places, calls }) => expect.poll(used, { interval: 5 }).toEqual([places, calls]) };
  }

  /** The first request gets a stream that has begun, and the others text. */
  async function streaming(options) {
    const body = new PassThrough();
    body.write('begun');
    const app = await onePlace(vi.fn().mockReturnValueOnce({ body }), options);
    const client = open(app.url);
    return { app, body, client, response: await client.response };
  }

  test('frees the place after each response, to HEAD too', async () => {
    const app = await onePlace(undefined, { count: 'all' });
    expect(await app.statuses(times(2))).toEqual([200, 200]);
    expect((await send(app.url, {}, { method: 'HEAD' })).status).toBe(200);
    await app.expectUsed({ places: 0, calls: 3 });
  });

  test('holds the place until a stream ends', async () => {
    const { app, body, response } = await streaming();
    expect(await app.get()).toMatchObject({ status: 429, headers: { 'retry-after': '1' } });
    body.end(' and ended');
    expect(await text(response)).toBe('begun and ended');
    await app.expectUsed({ places: 0, calls: 0 });
  });

  test('lets a handler settle as its stream ends', async () => {
    const { app, body, response } = await streaming();
    await app.permits[0].settle(4);
    body.end();
    await text(response);
    await app.expectUsed({ places: 0, calls: 4 });
  });

  test.each(['all', 'failures'])('frees the place when the client leaves in mid-stream, counting %s', async (count) => {
    vi.spyOn(console, 'error').mockImplementation(() => {});
    const { app, client } = await streaming({ count });
    client.leave();
    await app.expectUsed({ places: 0, calls: 1 });
    expect((await app.get()).status).toBe(200);
  });

  test('frees the place, and counts the request, when the stream breaks', async () => {
    vi.spyOn(console, 'error').mockImplementation(() => {});
    const { app, body } = await streaming();
    body.destroy(new Error('The upstream broke.'));
    await app.expectUsed({ places: 0, calls: 1 });
  });

  test('frees the place, and counts the request, when the client leaves before the answer', async () => {
    const held = latch();
    const app = await onePlace(() => held.opened);
    const client = open(app.url);
    await app.expectUsed({ places: 1, calls: 1 });
    client.leave();
    await app.expectUsed({ places: 0, calls: 1 });
    held.open();
    expect((await app.get()).status).toBe(200);
    await app.expectUsed({ places: 0, calls: 1 });
  });

  test('frees the place when the client left while the decision was pending', async () => {
    const [held, closed] = [latch(), latch()];
    const key = vi.fn(() => held.opened);
    const app = await onePlace(() => latch().opened, { key });
    app.server.once('connection', (socket) => socket.on('close', () => setImmediate(closed.open)));
    const client = open(app.url);
    await until('the key is being looked up', () => key.mock.calls.length === 1);
    client.leave();
    await closed.opened;
    held.open('k');
    await app.expectUsed({ places: 0, calls: 1 });
  });

  describe('with holdAfterDisconnect', () => {
    /** The first request's client leaves while its handler waits for `held`. */
    async function abandoned(holdAfterDisconnect, answer = () => {}) {
      vi.spyOn(console, 'error').mockImplementation(() => {});
      const [held, closed] = [latch(), latch()];
      const handle = vi.fn().mockImplementationOnce(() => held.opened.then(answer));
      const app = await onePlace(handle, { holdAfterDisconnect });
      app.server.once('connection', (socket) => socket.on('close', () => setImmediate(closed.open)));
      const client = open(app.url);
      await until('the handler runs', () => handle.mock.calls.length === 1);
      client.leave();
      await closed.opened;
      return { app, held };
    }

    test.each([
      ['answers', () => {}],
      ['throws', () => Promise.reject(new Error('Broken.'))],
      ['answers with a stream', () => ({ body: new PassThrough() })],
    ])('holds the place of a client that has left until its handler %s', async (_how, answer) => {
      const { app, held } = await abandoned('1h', answer);
      expect(await app.statuses(times(2))).toEqual([429, 429]);
      held.open();
      await app.expectUsed({ places: 0, calls: 1 });
    });

    test('frees the place of a handler that never answers, when the time is up', async () => {
      const { app } = await abandoned('20ms');
      await app.expectUsed({ places: 0, calls: 1 });
    });

    test('frees the place at once when the client leaves in mid-stream', async () => {
      vi.spyOn(console, 'error').mockImplementation(() => {});
      const { app, client } = await streaming({ holdAfterDisconnect: '1h' });
      client.leave();
      await app.expectUsed({ places: 0, calls: 1 });
    });

    test('frees the place, and refunds, after a whole response', async () => {
      const app = await onePlace(undefined, { holdAfterDisconnect: '1h' });
      await app.get();
      await app.expectUsed({ places: 0, calls: 0 });
    });
  });

  test('frees the place when the handler throws', async () => {
    const app = await onePlace(() => Promise.reject(new Error('Broken.')), { count: 'all' });
    expect(await app.statuses(times(2))).toEqual([500, 500]);
    await app.expectUsed({ places: 0, calls: 2 });
  });

  test('frees the place when a later middleware refuses', async () => {
    const app = await start([{ limits: concurrency({ limit: 1 }) }, { limits: '0/hour' }]);
    for (const response of [await app.get(), await app.get()]) expect(response.headers['ratelimit-limit']).toBe('0');
  });

  test('frees a place that comes from stored limits', async () => {
    const limiter = createLimiter({ limits: '9/hour' });
    await limiter.setLimits('k', concurrency({ limit: 1 }));
    const app = await start({ limiter, key: () => 'k' });
    expect(await app.statuses(times(3))).toEqual([200, 200, 200]);
  });
}
