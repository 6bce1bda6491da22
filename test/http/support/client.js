import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** Starts a request on a connection of its own. `response` resolves with the head; `leave()` hangs up. */
export function open(url, headers = {}, { body, ...options } = {}) {
  const outgoing = request(url, { headers, agent: false, ...options }).end(body);
  const response = once(outgoing, 'response').then(([incoming]) => incoming.on('error', () => {}));
  response.catch(() => {});
  outgoing.on('error', () => {});
  return { response, leave: () => outgoing.destroy() };
}

export async function send(url, headers, options) {
  const incoming = await open(url, headers, options).response;
  return { status: incoming.statusCode, headers: incoming.headers, body: await text(incoming) };
}

/** The statuses of one request for each set of headers, sent one after another. */
export async function statuses(url, headerSets, options) {
  const seen = [];
  for (const headers of headerSets) seen.push((await send(url, headers, options)).status);
  return seen;
}

export const times = (count, value = {}) => Array.from({ length: count }, () => value);

export const rateLimitFields = ({ headers }) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => /ratelimit|retry-after/.test(name)));

/** Listens on loopback until the test ends, and returns the URL. */
export async function listen(server) {
  if (!server.listening) await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    server.closeAllConnections?.();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** A promise that the test resolves, to hold a handler or a function at one spot. */
export function latch() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { opened, open };
}
