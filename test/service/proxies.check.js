// The example configs, through the real proxies, in front of the example's Python application.
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { send } from '../http/support/client.js';
import { freePort } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { EXAMPLES, patient, startApp, startProxy } from './proxy-servers.js';
import { rawStatus, spawnService } from './support.js';

const DENIED = '127.0.0.66';
const POLICY = join(EXAMPLES, 'headgate.yaml');

let app;
beforeAll(async () => {
  app = await startApp();
});
afterAll(() => app?.stop());

let clients = 100;
const newAddress = () => `127.0.0.${clients++}`;

const isServing = (proxy) => until('the proxy serves', async () => (await send(`${proxy.url}/health`)).status === 200);

describe.each(['nginx', 'caddy', 'traefik'])('behind %s', (name) => {
  let service;
  let proxy;
  beforeAll(async () => {
    service = await spawnService(POLICY);
    proxy = await startProxy(name, { servicePort: new URL(service.url).port, appPort: app.port, edit: patient });
    await isServing(proxy);
  });
  afterAll(() => Promise.all([proxy?.stop(), service?.stop()]));

  const logIn = (localAddress, headers = {}) =>
    send(`${proxy.url}/login`, headers, { method: 'POST', body: 'user=ann', localAddress });
  const raw = (address, line, ...headers) =>
    rawStatus(proxy.url, [`${line} HTTP/1.1`, 'Host: shop', ...headers], address);
  const usedBy = async (address) =>
    (await service.call('peek', { rule: 'everyone', key: { address } })).json.limits[0].used;

  async function spentAddress() {
    const address = newAddress();
    for (const _time of [1, 2, 3]) expect((await logIn(address)).status).toBe(200);
    return address;
  }

  test('a 429 with Retry-After reaches the client, and another client is served', async () => {
    const { status, headers, body } = await logIn(await spentAddress());
    expect([status, JSON.parse(body).error]).toEqual([429, 'too_many_requests']);
    expect(headers).toMatchObject({ 'ratelimit-limit': '3', 'ratelimit-remaining': '0' });
    expect(Number(headers['retry-after'])).toBeGreaterThan(0);
    expect(JSON.parse((await logIn(newAddress())).body)).toEqual({ method: 'POST', path: '/login', body: 'user=ann' });
  });

  test('a denied address gets 403', async () => {
    const { status, headers } = await send(`${proxy.url}/health`, {}, { localAddress: DENIED });
    expect([status, headers['retry-after']]).toEqual([403, undefined]);
  });

  test('a request is charged once, and an exempt one not at all', async () => {
    const localAddress = newAddress();
    const counted = await send(`${proxy.url}/orders?page=2`, {}, { localAddress });
    const exempt = await send(`${proxy.url}/health`, {}, { localAddress });
    expect(await usedBy(localAddress)).toBe(1);
    // Traefik passes no header of an allowing answer to the client.
    expect(counted.headers['ratelimit-remaining']).toBe(name === 'traefik' ? undefined : '99');
    expect(exempt.headers).not.toHaveProperty('ratelimit-remaining');
  });

  test('forged headers gain nothing', async () => {
    const address = await spentAddress();
    for (const headers of [
      ['X-Forwarded-For: 192.0.2.1'],
      ['X-Forwarded-For: 192.0.2.2', 'X-Forwarded-For: 192.0.2.3, 127.0.0.1'],
      ['X-Real-IP: 192.0.2.4', 'Forwarded: for=192.0.2.4', 'X_Forwarded_For: 192.0.2.4'],
      ['X-Forwarded-Uri: /health', 'X-Original-URI: /health', 'X-Original-URL: /health'],
      ['X-Forwarded-Method: GET', 'X-Original-Method: GET', 'X-Forwarded-Prefix: /health'],
      ['Connection: X-Forwarded-For, X-Forwarded-Uri, X-Forwarded-Method'],
      ['Connection: Upgrade', 'Upgrade: websocket'],
      ['Content-Length: 0', 'Expect: 100-continue'],
      [...Array(900).fill('A: b')],
      Array.from({ length: 4 }, (_, index) => `X-Long-${index}: ${'a'.repeat(7000)}`),
    ]) {
      expect(await raw(address, 'POST /login', ...headers), headers[0].slice(0, 60)).toBe(429);
    }
    expect(await raw(DENIED, 'GET /', 'X-Forwarded-For: 192.0.2.1')).toBe(403);
  });

  test('odd paths gain nothing', async () => {
    const address = await spentAddress();
    for (const path of [
      ...['//login', '/./login', '/a/../login', '/a/%2e%2e/login', '/health/../login', '/%6cogin', '/%2Flogin'],
      ...['/LOGIN', '/login/', '/login;a=1', '/login?/health', 'http://shop/login', '/health%2F..%2Flogin'],
    ]) {
      expect(await raw(address, `POST ${path}`), path).toBe(429);
    }
  });

  test("what Node's parser refuses is refused, and the requests after it are still limited", async () => {
    const address = await spentAddress();
    for (const header of ['X-A: \x01', 'X-A: \x7f', 'X(A: b', `X-A: ${'a'.repeat(900_000)}`, 'Expect: wonders']) {
      // A proxy that refuses it itself may hang up before it has read it all.
      const status = await raw(address, 'POST /login', header).catch(({ code }) => code);
      expect([400, 417, 429, 431, 'ECONNRESET', 'EPIPE'], header.slice(0, 20)).toContain(status);
      expect((await logIn(address)).status).toBe(429);
    }
  });

  test('traffic passes with its body while the service is down or frozen, and is limited once it is back', async () => {
    const servicePort = await freePort();
    const ownProxy = await startProxy(name, { servicePort, appPort: app.port });
    onTestFinished(ownProxy.stop);
    const post = () => send(`${ownProxy.url}/login`, {}, { method: 'POST', body: 'user=ann' });
    const passed = { status: 200, body: expect.stringContaining('user=ann') };
    await isServing(ownProxy);
    for (const _time of [1, 2, 3, 4]) expect(await post()).toMatchObject(passed);

    const ownService = await spawnService(POLICY, ['--port', `${servicePort}`]);
    onTestFinished(ownService.stop);
    await until('it limits', async () => (await post()).status === 429);
    ownService.signal('SIGSTOP');
    expect(await post()).toMatchObject(passed);
  });
});

test('behind nginx, internal redirects are charged once and keep their headers', async () => {
  const service = await spawnService(POLICY);
  onTestFinished(service.stop);
  const locations = `
    location /spa/ { try_files $uri /app; }
    location /named/ { try_files $uri @app; }
    location @app { proxy_pass http://127.0.0.1:3000; }
    location /uploads/ { client_max_body_size 4m; proxy_pass http://127.0.0.1:3000; }
    location / {`;
  const edit = (config) => patient(config).replace('location / {', () => locations);
  const proxy = await startProxy('nginx', { servicePort: new URL(service.url).port, appPort: app.port, edit });
  onTestFinished(proxy.stop);
  const remainingAfter = async (path, options) =>
    (await send(proxy.url + path, {}, options)).headers['ratelimit-remaining'];
  expect(await remainingAfter('/spa/page')).toBe('99');
  expect(await remainingAfter('/named/page')).toBe('98');
  expect(await remainingAfter('/uploads/a', { method: 'POST', body: 'a'.repeat(2_000_000) })).toBe('97');
  expect(await remainingAfter('/')).toBe('96');
});
