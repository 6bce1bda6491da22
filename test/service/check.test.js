import { describe, expect, test } from 'vitest';
import { rateLimitFields, send, statuses } from '../http/support/client.js';
import { forwarded, POLICY, rawStatus, serve } from './support.js';

const ONE_EACH = 'rules: [{ name: all, limits: 1/hour }]';

const statusesOf = (service, headerSets) => statuses(`${service.url}/check`, headerSets);
const fromEach = (...lists) => lists.map((list) => forwarded('GET /', list));

test("it allows with an empty 200, and refuses as the adapters do, with the adapters' headers", async () => {
  const service = await serve();
  const first = await service.check('POST /login');
  expect(first).toMatchObject({ status: 200, body: '', headers: { 'content-length': '0' } });
  expect(rateLimitFields(first)).toMatchObject({ 'ratelimit-limit': '2', 'ratelimit-remaining': '1' });
  await service.check('POST /login');
  const refused = await service.check('POST /login');
  expect(refused.status).toBe(429);
  expect(Number(refused.headers['retry-after'])).toBeGreaterThan(3500);
  expect(JSON.parse(refused.body)).toEqual({
    error: 'too_many_requests',
    retryAfter: Number(refused.headers['retry-after']),
  });
  // The refusal spent nothing of the other rule.
  expect((await service.check('GET /login')).headers['ratelimit-remaining']).toBe('97');
  expect((await service.check('POST /login', '192.0.2.2')).status).toBe(200);
});

test("it writes the policy's styles of headers, each field once", async () => {
  const service = await serve(`headers: [draft-6, draft-7]\n${ONE_EACH}`);
  expect(rateLimitFields(await service.check('GET /'))).toMatchObject({
    'ratelimit-policy': '1;w=3600',
    'ratelimit-remaining': '0',
    ratelimit: expect.stringMatching(/^limit=1, remaining=0/),
  });
});

test('deny is a 403 and wins over exempt, which passes uncounted', async () => {
  const service = await serve();
  expect(await service.check('GET /health', '203.0.113.9')).toMatchObject({
    status: 403,
    body: '{"error":"forbidden"}',
  });
  const exempt = await service.check('GET /health');
  expect([exempt.status, rateLimitFields(exempt)]).toEqual([200, {}]);
});

test("any method may ask, and the check's own query is ignored", async () => {
  const { url } = await serve();
  const seen = [];
  for (const method of ['HEAD', 'DELETE', 'OPTIONS']) {
    seen.push((await send(`${url}/check?/health`, forwarded('POST /login'), { method })).status);
  }
  expect(seen).toEqual([200, 200, 429]);
});

test('with no X-Forwarded-Uri it is a 400 that says so, whatever other conventions are sent', async () => {
  const service = await serve();
  for (const headers of [{}, { 'x-original-uri': '/health', 'x-original-url': '/health' }]) {
    const { status, body } = await send(`${service.url}/check`, headers);
    expect([status, JSON.parse(body).message]).toEqual([400, expect.stringContaining('X-Forwarded-Uri')]);
  }
  expect(service.logged(/no X-Forwarded-Uri/)).toHaveLength(1);
});

test('of a header that a proxy added to, the last counts', async () => {
  const service = await serve();
  const headers = { 'x-forwarded-uri': ['/health', '/login'], 'x-forwarded-method': ['GET', 'POST'] };
  expect(await statusesOf(service, [headers, headers, headers])).toEqual([200, 200, 429]);
});

test('the host is the forwarded one, as a header too', async () => {
  const service = await serve(`deny: [{ host: a.example }, { header: { host: b.example } }]\n${ONE_EACH}`);
  const to = (host) => ({ ...forwarded('GET /'), 'x-forwarded-host': host });
  expect(await statusesOf(service, ['A.example:443', 'b.example', 'c.example'].map(to))).toEqual([403, 403, 200]);
});

describe('the address', () => {
  test('is the last entry of X-Forwarded-For', async () => {
    const lists = fromEach('10.0.0.1, 192.0.2.1', '10.0.0.2, 192.0.2.1', ['10.0.0.3', '192.0.2.1'], '192.0.2.2');
    expect(await statusesOf(await serve(ONE_EACH), lists)).toEqual([200, 429, 429, 200]);
  });

  test("is the peer's if that entry is no address", async () => {
    const lists = fromEach('unix:', 'junk', '192.0.2.1,', '', '127.0.0.1');
    expect(await statusesOf(await serve(ONE_EACH), lists)).toEqual([200, 429, 429, 429, 429]);
  });

  test.each(['2', '10.0.0.0/8'])('is further left with --trust-proxy %s', async (trust) => {
    const lists = fromEach('1.1.1.1, 192.0.2.1, 10.0.0.1', '2.2.2.2, 192.0.2.1, 10.0.0.2', '192.0.2.2, 10.0.0.1');
    expect(await statusesOf(await serve(ONE_EACH, ['--trust-proxy', trust]), lists)).toEqual([200, 429, 200]);
  });

  test("is the peer's with --trust-proxy 0", async () => {
    const service = await serve(ONE_EACH, ['--trust-proxy', '0']);
    expect(await statusesOf(service, fromEach('192.0.2.1', '192.0.2.2'))).toEqual([200, 429]);
  });
});

describe('value:NAME', () => {
  const limitOf = async (service, headers) =>
    (await service.check('GET /api/x', undefined, { 'x-api-key': 'k', ...headers })).headers['ratelimit-limit'];

  test('is read from the header that --value names, unless that is sent twice', async () => {
    const service = await serve(POLICY, ['--value', 'plan=X-Plan']);
    expect(await limitOf(service, { 'x-plan': 'pro' })).toBe('3');
    expect(await limitOf(service, { 'x-plan': ['pro', 'pro'] })).toBe('1');
    expect(service.logged(/warning: A client can choose value:plan.*x-plan/)).toHaveLength(1);
  });

  test('is otherwise missing', async () => {
    const service = await serve();
    expect(await limitOf(service, { 'x-plan': 'pro', plan: 'pro' })).toBe('1');
    expect(service.logged(/warning: value:plan is always missing.*--value plan=/)).toHaveLength(1);
  });
});

test('no odd request gets a 5xx, or past a spent limit', async () => {
  const { url, logged } = await serve(`
    exempt: [{ path: /health }]
    rules:
      - { name: all, limits: 1/hour }
      - { name: keyed, match: { path: "/:id/**" }, limits: 9/hour,
          key: [path, host, method, "param:id", "query:q", "cookie:sid", "header:x-key"] }`);
  const ask = (...lines) => rawStatus(url, ['GET /check HTTP/1.1', ...lines]);
  expect(await ask('X-Forwarded-Uri: /')).toBe(200);
  const long = 'a'.repeat(20_000);
  const uris = [
    '*',
    '?',
    '#',
    '%',
    '/%zz',
    '/%00',
    '/%ff%fe',
    '/\xff\xfe',
    '/%ed%a0%80',
    '//',
    '/\\',
    'http://',
    '/a b',
  ];
  const odd = [
    ...[...uris, '/health/../a', `/${long}?q=${long}`, '/a?q=%', '/a?q=1&q=2'].map((uri) => [
      `X-Forwarded-Uri: ${uri}`,
    ]),
    ...[
      `X-Key: ${long}`,
      `Cookie: sid=${long}`,
      'Cookie: sid=%; =;;"',
      `X-Forwarded-Host: ${long}`,
      'X-Forwarded-Host: [',
      `X-Forwarded-Method: ${long}`,
      `X-Forwarded-For: ${','.repeat(20_000)}`,
      'Expect: 100-continue',
      'Expect: wonders',
      'Upgrade: websocket\r\nConnection: Upgrade',
      'Content-Length: 5',
      'Transfer-Encoding: chunked',
      '__proto__: x\r\nconstructor: y',
    ].map((line) => ['X-Forwarded-Uri: /a/b', line]),
  ];
  for (const lines of odd) expect(await ask(...lines), lines.join(' ').slice(0, 80)).toBe(429);
  expect(logged(/could not be decided/)).toEqual([]);
});

test('thousands of headers do not push the address out', async () => {
  const { url } = await serve();
  const lines = [
    'GET /check HTTP/1.1',
    'X-Forwarded-Uri: /',
    ...Array(3000).fill('a: b'),
    'X-Forwarded-For: 203.0.113.9',
  ];
  expect(await rawStatus(url, lines)).toBe(403);
});

// As Envoy's documentation of ext_authz describes them: the client's method and Host, and path_prefix before its path.
describe('with --proxy envoy', () => {
  const ask = (url, line, ...headers) => {
    const [method, path] = line.split(' ');
    const lines = [`${method} /check${path} HTTP/1.1`, 'host: shop.example', 'content-length: 0', ...headers];
    return rawStatus(url, [...lines, 'x-forwarded-for: 192.0.2.1']);
  };

  test('the method, host and path are those of the request itself', async () => {
    const policy = 'rules: [{ name: a, match: { method: POST, host: shop.example, path: /login }, limits: 1/hour }]';
    const { url } = await serve(policy, ['--proxy', 'envoy']);
    const seen = [];
    for (const line of ['POST /login?a=b', 'GET /login', 'POST /', 'POST //login', 'POST /x/../login']) {
      seen.push(await ask(url, line));
    }
    expect(seen).toEqual([200, 200, 200, 429, 429]);
    const forgeries = ['x-forwarded-uri: /', 'x-forwarded-method: GET', 'x-forwarded-host: other.example'];
    expect(await ask(url, 'POST /login', ...forgeries)).toBe(429);
  });

  test('no path leads out of /check', async () => {
    const { url } = await serve(`exempt: [{ path: /health }]\n${ONE_EACH}`, ['--proxy', 'envoy']);
    expect(await ask(url, 'GET /')).toBe(200);
    for (const line of ['GET /../healthz', 'GET /%2e%2e/metrics', 'POST /../v1/consume', 'GET ', 'GET ?a']) {
      expect(await ask(url, line, 'x-forwarded-uri: /health'), line).toBe(429);
    }
  });

  test('without it, paths below /check are not served', async () => {
    const { status, body } = await send(`${(await serve()).url}/check/login`, forwarded('GET /'));
    expect([status, body]).toEqual([404, expect.stringContaining('--proxy envoy')]);
  });
});
