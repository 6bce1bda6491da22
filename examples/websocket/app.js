import { createServer } from 'node:http';
import { addressKey, concurrency, createLimiter, tokenBucket } from 'headgate';
import { WebSocketServer } from 'ws';

const POLICY_VIOLATION = 1008;
const INTERNAL_ERROR = 1011;
const TRY_AGAIN_LATER = 1013;
const MAX_MESSAGE_BYTES = 16_384;

/** An echo server that limits open connections, messages and bytes, and hangs up on a client that keeps flooding. */
export function createEchoServer(store) {
  const connections = createLimiter({ name: 'ws-connections', limits: [concurrency({ limit: 3 }), '30/min'], store });
  const traffic = createLimiter({
    name: 'ws-traffic',
    limits: {
      messages: tokenBucket({ capacity: 10, refill: 2, per: '1s' }),
      bytes: tokenBucket({ capacity: 2 * MAX_MESSAGE_BYTES, refill: 4096, per: '1s' }),
    },
    store,
  });
  const refusals = createLimiter({ name: 'ws-refusals', limits: '20/min', store });

  async function onMessage(socket, key, data, isBinary) {
    const { allowed, retryAfterMs } = await traffic.tryConsume(key, { cost: { bytes: data.length } });
    if (allowed) return socket.send(data, { binary: isBinary });
    if (!(await refusals.tryConsume(key)).allowed) return socket.close(POLICY_VIOLATION, 'too many messages');
    socket.send(JSON.stringify({ error: 'too_many_messages', retryAfterMs }));
  }

  async function onConnection(socket, request) {
    // The key is the client, not the connection, so reconnecting gains nothing.
    const key = addressKey(request.socket.remoteAddress);
    const closed = new Promise((resolve) => socket.once('close', resolve));

    socket.pause();
    const permit = await connections.tryAcquire(key);
    socket.resume();
    if (!permit.allowed) return socket.close(TRY_AGAIN_LATER, 'too many connections');

    socket.on('message', (data, isBinary) => onMessage(socket, key, data, isBinary).catch(hangUp(socket)));
    await closed;
    await permit.release();
  }

  const server = createServer((_request, response) => response.writeHead(426, { upgrade: 'websocket' }).end());
  new WebSocketServer({ server, maxPayload: MAX_MESSAGE_BYTES }).on('connection', (socket, request) => {
    // After a bad frame ws closes the socket itself; with no listener it would also end the process.
    socket.on('error', () => {});
    onConnection(socket, request).catch(hangUp(socket));
  });
  return server;
}

const hangUp = (socket) => (error) => {
  console.error(error);
  socket.close(INTERNAL_ERROR);
};
