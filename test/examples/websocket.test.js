import { on, once } from 'node:events';
import { addressKey, concurrency, createLimiter } from 'headgate';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { createEchoServer } from '../../examples/websocket/app.js';
import { startServer } from '../../scripts/start-server.js';
import { until } from '../support/until.js';
import { inTurn, onEachStore, serve, times } from './recipe.js';

const refusal = (retryAfterMs) => JSON.stringify({ error: 'too_many_messages', retryAfterMs });

/** `ask` sends a message and gives the next reply, or the close code if the server hangs up instead. */
async function connect(url) {
  const socket = new WebSocket(url);
  onTestFinished(() => socket.terminate());
  const replies = on(socket, 'message');
  const closed = new Promise((resolve) => socket.once('close', resolve));
  await once(socket, 'open');
  function ask(message) {
    socket.send(message);
    return Promise.race([replies.next().then(({ value }) => String(value[0])), closed]);
  }
  return { socket, ask };
}

onEachStore((freshStore) => {
  async function start() {
    const { store, clock } = freshStore();
    const places = createLimiter({ name: 'ws-connections', limits: concurrency({ limit: 3 }), store });
    onTestFinished(() =>
      until('every place is free', async () => (await places.peek(addressKey('127.0.0.1'))).remaining === 3),
    );
    return { clock, url: `ws://${await serve(createEchoServer(store))}` };
  }

  test('a burst is echoed in order up to the limit, and the rest is told how long to wait', async () => {
    const { url, clock } = await start();
    const { ask } = await connect(url);
    const messages = Array.from({ length: 12 }, (_, index) => `message ${index}`);
    expect(await Promise.all(messages.map(ask))).toEqual([...messages.slice(0, 10), ...times(2, refusal(500))]);
    clock.advance(500);
    expect(await ask('later')).toBe('later');
  });

  test('large messages run out of bytes, and one above the largest size ends the connection', async () => {
    const { ask } = await connect((await start()).url);
    const large = 'x'.repeat(16_384);
    expect(await inTurn(3, () => ask(large))).toEqual([large, large, refusal(4000)]);
    expect(await ask(`${large}x`)).toBe(1009);
  });

  test('a client that keeps flooding is disconnected, and reconnecting gains it nothing', async () => {
    const { url } = await start();
    const { ask } = await connect(url);
    expect(await inTurn(31, () => ask('hi'))).toEqual([...times(10, 'hi'), ...times(20, refusal(500)), 1008]);
    expect(await (await connect(url)).ask('hi')).toBe(1008);
  });

  test('a fourth connection is turned away until one of three is lost', async () => {
    const { url, clock } = await start();
    const greet = async () => (await connect(url)).ask('hi');
    const first = await connect(url);
    expect([await first.ask('hi'), ...(await inTurn(3, greet))]).toEqual(['hi', 'hi', 'hi', 1013]);
    first.socket.terminate();
    clock.advance('1s');
    await expect.poll(greet).toBe('hi');
  });
});

test('server.js runs', async () => {
  const { url, stop } = await startServer('examples/websocket/server.js');
  onTestFinished(stop);
  expect(await (await connect(url)).ask('hi')).toBe('hi');
});
