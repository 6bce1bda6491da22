import { once } from 'node:events';
import { connect } from 'node:net';
import { onTestFinished } from 'vitest';
import { fileWith, start } from '../cli/support.js';
import { send } from '../http/support/client.js';
import { startServiceProcess, whenListening } from './process.js';

export const POLICY = `
exempt:
  - path: /health
deny:
  - address: 203.0.113.0/24
rules:
  - name: everyone
    limits: 100/hour
  - name: login
    match: { method: POST, path: /login }
    limits: 2/hour
  - name: api
    match: { path: /api/** }
    key: header:x-api-key
    tier: value:plan
    limits: 1/hour
    tiers: { pro: 3/hour }
`;

/** The headers by which a proxy describes a request such as `POST /login`. */
export function forwarded(line, address = '192.0.2.1') {
  const [method, uri] = line.split(' ');
  return { 'x-forwarded-method': method, 'x-forwarded-uri': uri, 'x-forwarded-for': address };
}

export function clientOf(url) {
  return {
    url,
    check: (line, address, headers) => send(`${url}/check`, { ...forwarded(line, address), ...headers }),
    async call(route, json, headers) {
      const body = typeof json === 'string' || Buffer.isBuffer(json) ? json : JSON.stringify(json);
      const all = { 'content-type': 'application/json', ...headers };
      const response = await send(`${url}/v1/${route}`, all, { method: 'POST', body });
      return { ...response, json: JSON.parse(response.body) };
    },
    metrics: async () => (await send(`${url}/metrics`)).body,
  };
}

const withClient = (service) => ({ ...service, ...clientOf(service.url) });

/** Runs `headgate serve` in this process until the test ends. */
export async function serve(policy = POLICY, args = [], options = {}) {
  const path = fileWith(policy);
  const { output, signals, ended } = start(['serve', path, '--port', '0', ...args], options);
  onTestFinished(async () => {
    signals.emit('SIGTERM');
    await ended;
  });
  return withClient({ ...(await whenListening(output, ended)), path, signal: (name) => signals.emit(name) });
}

/** Runs the built command in a process of its own, which the caller stops. */
export const spawnService = (path, args, options) => startServiceProcess(path, args, options).then(withClient);

/** A connection for what no HTTP client would send. `closed` gives all that came back. */
export function rawConnection(url, localAddress) {
  const socket = connect({ port: new URL(url).port, host: '127.0.0.1', localAddress });
  const connection = { socket, received: '', write: (text) => socket.write(text, 'latin1') };
  socket.on('data', (chunk) => {
    connection.received += chunk;
  });
  connection.closed = once(socket, 'close').then(() => connection.received);
  return connection;
}

/** The status that a request gets, given as its lines. */
export async function rawStatus(url, lines, localAddress) {
  const connection = rawConnection(url, localAddress);
  connection.write(`${[...lines, 'Connection: close'].join('\r\n')}\r\n\r\n`);
  return Number(/^HTTP\/1\.\d ([2-5]\d\d)/m.exec(await connection.closed)?.[1]);
}
