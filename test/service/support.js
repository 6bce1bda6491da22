import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { onTestFinished } from 'vitest';
import { BIN, fileWith, start } from '../cli/support.js';
import { send } from '../http/support/client.js';
import { until } from '../support/until.js';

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

async function whenListening(output, ended) {
  let hasEnded = false;
  ended.then(() => {
    hasEnded = true;
  });
  await until('the service listens', () => hasEnded || /Listening on /.test(output.stderr));
  if (hasEnded) throw new Error(`The service ended:\n${output.stderr}`);
  const logged = (pattern) => output.stderr.split('\n').filter((line) => pattern.test(line));
  return { ...clientOf(/Listening on (\S+)/.exec(output.stderr)[1]), output, ended, logged };
}

/** Runs `headgate serve` in this process until the test ends. */
export async function serve(policy = POLICY, args = [], options = {}) {
  const path = fileWith(policy);
  const { output, signals, ended } = start(['serve', path, '--port', '0', ...args], options);
  onTestFinished(async () => {
    signals.emit('SIGTERM');
    await ended;
  });
  return { ...(await whenListening(output, ended)), path, signal: (name) => signals.emit(name) };
}

/** Runs the built command in a process of its own, which the caller stops. */
export async function spawnService(path, args = [], { bin = [process.execPath, BIN], ...options } = {}) {
  const [command, ...first] = bin;
  const child = spawn(command, [...first, 'serve', path, '--port', '0', ...args], options);
  const output = { stdout: '', stderr: '' };
  for (const name of Object.keys(output)) {
    child[name].on('data', (chunk) => {
      output[name] += chunk;
    });
  }
  const ended = once(child, 'close').then(([status]) => status);
  const stop = () => child.kill('SIGKILL') && ended;
  return { ...(await whenListening(output, ended)), signal: (name) => child.kill(name), stop };
}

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
