import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { freePort } from './redis-server.js';

const PACKET_SIZE = 1500;

/** One direction of every connection. Chunks keep their order through holds and changes of delay. */
class Lane {
  delayMs = 0;
  bytesPerSecond = Infinity;
  #busyUntil = 0;
  #isHeld = false;
  #queue = [];
  #timer;

  send(socket, chunk) {
    const pieceSize = this.bytesPerSecond === Infinity ? chunk.length : PACKET_SIZE;
    for (let start = 0; start < chunk.length; start += pieceSize) {
      const piece = chunk.subarray(start, start + pieceSize);
      this.#busyUntil = Math.max(this.#busyUntil, performance.now()) + (1000 * piece.length) / this.bytesPerSecond;
      this.#queue.push({ socket, chunk: piece, dueAt: this.#busyUntil + this.delayMs });
    }
    this.#drain();
  }

  hold() {
    this.#isHeld = true;
  }

  release() {
    this.#isHeld = false;
    this.#drain();
  }

  get waiting() {
    return this.#queue.length;
  }

  #drain() {
    clearTimeout(this.#timer);
    while (!this.#isHeld && this.#queue.length > 0) {
      const waitMs = this.#queue[0].dueAt - performance.now();
      if (waitMs > 0) {
        this.#timer = setTimeout(() => this.#drain(), waitMs).unref();
        return;
      }
      const { socket, chunk } = this.#queue.shift();
      if (socket.writable) socket.write(chunk);
    }
  }
}

/**
 * A faulty network in front of a local server; clients connect to it as they would to the server.
 * `requests` and `replies` each have `delayMs`, `bytesPerSecond`, `hold()`, `release()` and the number of chunks `waiting`.
 */
export async function startProxy(target) {
  const host = '127.0.0.1';
  const port = await freePort();
  const requests = new Lane();
  const replies = new Lane();
  const sockets = new Set();
  let cut;

  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host, port: target.port, noDelay: true });
    let onCut;
    for (const socket of [client, upstream]) {
      sockets.add(socket);
      socket.on('error', () => {});
      socket.on('close', () => {
        sockets.delete(socket);
        client.destroy();
        upstream.destroy();
      });
    }
    client.on('data', (chunk) => {
      if (cut?.pattern.test(chunk.toString('latin1'))) {
        onCut = cut.resolve;
        cut = undefined;
      }
      requests.send(upstream, chunk);
    });
    upstream.on('data', (chunk) => {
      if (!onCut) return replies.send(client, chunk);
      client.destroy();
      onCut();
    });
  });
  await once(server.listen(port, host), 'listening');

  const dropConnections = () => {
    for (const socket of sockets) socket.destroy();
  };
  return {
    host,
    port,
    url: `redis://${host}:${port}`,
    requests,
    replies,
    dropConnections,
    /** Lets the next matching request run, and closes its connection in place of the reply. Resolves when it has. */
    cutNextReply: (pattern = /evalsha/i) =>
      new Promise((resolve) => {
        cut = { pattern, resolve };
      }),
    async stop() {
      dropConnections();
      await once(server.close(), 'close');
    },
  };
}
