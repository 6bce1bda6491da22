import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/**
 * A local API for one test. It gives `replies` in order and then 200s; each is `[status, headers, body]` or a function
 * of the response. `seen` lists the requests, with the time on `clock` at which each came.
 */
export async function startUpstream(replies = [], clock = Date) {
  const seen = [];
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const entry = { at: clock.now(), method, url, headers, body: await text(request), response };
    const reply = replies[seen.push(entry) - 1] ?? [200];
    if (typeof reply === 'function') return reply(response);
    const [status, fields, body = `reply ${seen.length}`] = reply;
    response.writeHead(status, fields).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const host = `127.0.0.1:${server.address().port}`;
  return { host, url: `http://${host}/`, seen };
}

export const tooMany = (seconds) => [429, { 'retry-after': String(seconds) }];

/** A refusal whose pause is short enough to sit out in real time. */
export const BRIEFLY = { 'retry-after-ms': '1', 'retry-after': '1' };

/** A reply that has begun and does not end until the test ends it. */
export const streaming = (response) => void response.write('first ');
