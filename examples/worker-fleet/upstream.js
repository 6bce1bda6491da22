import { once } from 'node:events';
import { createServer } from 'node:http';

/** Someone else's API: at most `limit` jobs in any span of `perMs`, by their time of arrival. */
export async function startUpstream({ limit, perMs }) {
  const accepted = [];
  const refused = [];
  const server = createServer((request, response) => {
    if (request.url === '/health') return response.end();
    const job = { at: performance.now(), worker: request.headers['x-worker'] };
    const waitMs = (accepted.at(-limit)?.at ?? -Infinity) + perMs - job.at;
    if (waitMs > 0) {
      refused.push(job);
      return response.writeHead(429, { 'retry-after': Math.ceil(waitMs / 1000) }).end();
    }
    accepted.push(job);
    response.end('done');
    server.emit('accepted');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    accepted,
    refused,
    async untilAccepted(count) {
      while (accepted.length < count) await once(server, 'accepted');
    },
    stop: () => server.close().closeAllConnections(),
  };
}
