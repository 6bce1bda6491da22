import { memoryStore } from 'headgate';
import { expect, onTestFinished, test } from 'vitest';
import { parseTrustProxy } from '../../src/http/core/proxies.ts';
import { parseRange } from '../../src/limits/ranges.ts';
import { BOUNDS } from '../../src/service/server.ts';
import { Service } from '../../src/service/service.ts';
import { fileWith } from '../cli/support.js';
import { send } from '../http/support/client.js';
import { until } from '../support/until.js';
import { clientOf, POLICY, rawConnection, rawStatus } from './support.js';

const CHECK = ['GET /check HTTP/1.1', 'X-Forwarded-Uri: /'];
const BODY = '{"rule":"login","key":"ann"}';
const HEAD_OF_CONSUME = [
  'POST /v1/consume HTTP/1.1',
  'Host: localhost',
  'Content-Type: application/json',
  `Content-Length: ${BODY.length}`,
  'Expect: 100-continue\r\n\r\n',
].join('\r\n');

/** A service with other bounds. Tests listen on loopback only, so `peer` is what its sockets then claim. */
async function startService({ bounds, peer } = {}) {
  const lines = [];
  const service = new Service({
    policyPath: fileWith(POLICY),
    store: memoryStore(),
    log: (line) => lines.push(line),
    allowFrom: [parseRange('10.1.0.0/16')],
    trust: parseTrustProxy(1),
    valueHeaders: new Map(),
    bounds: { ...BOUNDS, ...bounds },
  });
  if (peer)
    service.server.on('connection', (socket) => Object.defineProperty(socket, 'remoteAddress', { value: peer }));
  const url = await service.listen('127.0.0.1', 0, 'memory');
  onTestFinished(() => service.server.listening && service.close());
  return { ...clientOf(url), service, lines };
}

test.each([
  ['10.1.2.3', 200, 403],
  ['::ffff:10.1.2.3', 200, 403],
  ['10.2.0.1', 403, 403],
  ['::1', 200, 200],
])('a peer at %s gets %d from /check and %d from /v1', async (peer, checkStatus, apiStatus) => {
  const { url, check, call, lines } = await startService({ peer });
  expect((await check('GET /', '127.0.0.1')).status).toBe(checkStatus);
  expect((await call('peek', BODY, { 'x-forwarded-for': '127.0.0.1' })).status).toBe(apiStatus);
  expect((await send(`${url}/healthz`)).status).toBe(200);
  expect(lines.some((line) => line.includes('--allow-from'))).toBe(checkStatus === 403);
});

test("what Node's parser refuses gets a 4xx, and a connection that ends in order", async () => {
  const { url } = await startService();
  expect(await rawStatus(url, [...CHECK, `Cookie: ${'a'.repeat(120_000)}`])).toBe(200);
  expect(await rawStatus(url, [...CHECK, `Cookie: ${'a'.repeat(4_000_000)}`])).toBe(431);
  for (const line of [
    'X-A: \x01',
    'X-A: \x7f',
    'X A: b',
    'Content-Length: x',
    'Content-Length: 1\r\nContent-Length: 2',
  ]) {
    expect(await rawStatus(url, [...CHECK, line]), line).toBe(400);
  }
  for (const line of ['BREW /check HTTP/1.1', 'CONNECT /check HTTP/1.1', '\x16\x03\x01']) {
    expect(await rawStatus(url, [line, CHECK[1]]), line).toBe(400);
  }
});

test('a check that declares a body ends its connection, so that no later check is read as that body', async () => {
  const connection = rawConnection((await startService()).url);
  connection.write(`${CHECK.join('\r\n')}\r\n\r\n${CHECK.join('\r\n')}\r\nContent-Length: 500\r\n\r\n`);
  expect((await connection.closed).match(/200 OK|Connection: \S+/g)).toEqual([
    '200 OK',
    'Connection: keep-alive',
    '200 OK',
    'Connection: close',
  ]);
});

test('checks that arrive together each get their own answer, in order', async () => {
  const connection = rawConnection((await startService()).url);
  const checkOf = (uri, last = 'A: b') => `POST /check HTTP/1.1\r\nX-Forwarded-Uri: ${uri}\r\n${last}\r\n\r\n`;
  const logins = checkOf('/login').repeat(3);
  connection.write(logins + checkOf('/', 'X-Forwarded-For: 203.0.113.9') + checkOf('/', 'Connection: close'));
  const seen = (await connection.closed).match(/(?<=HTTP\/1.1 |Remaining: )\d+/g);
  expect(seen).toEqual(['200', '1', '200', '0', '429', '0', '403', '200', '97']);
});

test('a client that stops writing after its check still gets the answer', async () => {
  const connection = rawConnection((await startService()).url);
  connection.socket.end(`${CHECK.join('\r\n')}\r\n\r\n`);
  expect(await connection.closed).toMatch(/^HTTP\/1.1 200 /);
});

test('slow and silent clients are cut off', async () => {
  const { url } = await startService({ bounds: { headersMs: 100, requestMs: 150 } });
  const [silent, slowHead, slowBody] = [1, 2, 3].map(() => rawConnection(url));
  slowHead.write(CHECK[0]);
  slowBody.write(`${HEAD_OF_CONSUME}{`);
  expect(await silent.closed).toBe('');
  expect(await slowHead.closed).toMatch(/^HTTP\/1.1 408 /);
  expect(await slowBody.closed).toMatch(/HTTP\/1.1 408 /);
});

test('closing answers the requests that have begun, and takes no more', async () => {
  const { url, service } = await startService();
  const [idle, busy] = [rawConnection(url), rawConnection(url)];
  idle.write(`${CHECK.join('\r\n')}\r\n\r\n`);
  busy.write(HEAD_OF_CONSUME);
  await until('both have been read', () => idle.received && busy.received);
  const closed = service.close();
  await idle.closed;
  await expect(send(`${url}/healthz`)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  busy.write(BODY);
  expect(await busy.closed).toContain('"allowed":true');
  await closed;
});

test('closing gives up on a client that never finishes', async () => {
  const { url, service } = await startService({ bounds: { drainMs: 50 } });
  const stuck = rawConnection(url);
  stuck.write(HEAD_OF_CONSUME);
  await until('it has been read', () => stuck.received);
  await service.close();
  expect(await stuck.closed).not.toContain('200 OK');
});
