import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import Redis from 'ioredis5';
import { freePort } from './redis-server.js';

function toBase64(reply) {
  if (Array.isArray(reply)) return reply.map(toBase64);
  return typeof reply === 'string' && reply !== 'OK' ? Buffer.from(reply).toString('base64') : reply;
}

/**
 * Serves Upstash's REST protocol from a local Redis. When that Redis is lost, the HTTP connection is cut too, so the
 * client meets what it would in a network fault.
 */
export async function startUpstashBridge(target) {
  const host = '127.0.0.1';
  const port = await freePort();
  const token = 'local-test-token';
  const redis = new Redis({ host, port: target.port, maxRetriesPerRequest: 0, retryStrategy: () => 20 });
  redis.on('error', () => {});

  async function run([name, ...args], encode) {
    try {
      const texts = args.map((arg) => (typeof arg === 'string' ? arg : JSON.stringify(arg)));
      return { result: encode(await redis.call(name, ...texts)) };
    } catch (error) {
      if (error.name !== 'ReplyError') throw error;
      return { error: error.message };
    }
  }

  async function answer(request) {
    if (request.headers.authorization !== `Bearer ${token}`) return [401, { error: 'WRONGPASS invalid token' }];
    const encode = request.headers['upstash-encoding'] === 'base64' ? toBase64 : (reply) => reply;
    const body = await json(request);
    if (request.url === '/pipeline') return [200, await Promise.all(body.map((command) => run(command, encode)))];
    const reply = await run(body, encode);
    return ['error' in reply ? 400 : 200, reply];
  }

  const server = createServer((request, response) => {
    answer(request).then(
      ([status, body]) => response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body)),
      () => response.destroy(),
    );
  });
  await once(server.listen(port, host), 'listening');

  return {
    port,
    url: `http://${host}:${port}`,
    token,
    async stop() {
      redis.disconnect();
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}
