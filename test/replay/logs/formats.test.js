import { describe, expect, test } from 'vitest';
import { headerOf } from '../../../src/replay/logs/index.ts';
import { essenceOf, lineAt, read, readOne, START_MS, sample, targetsOf } from './support.js';

const AT = '[01/Mar/2026:12:00:00 +0000]';
const COMMON = `${AT} "POST /a?b=1 HTTP/1.1" 201 17`;
const COMBINED = `192.0.2.7 - - ${COMMON} "https://from.test/" "App/1 (x; y)"`;
const REQUEST = { timeMs: START_MS, address: '192.0.2.7', method: 'POST', target: '/a?b=1', status: 201 };
const AGENT = { userAgent: 'App/1 (x; y)' };

const HAPROXY = (client, rest) =>
  `${client} [01/Mar/2026:12:00:00.000] web~ app/s1 0/0/1/-1/+9 201 +51 - - ---- 1/1/0/0/0 0/0 ${rest}`;
const ENVOY = '[2026-03-01T12:00:00.000Z] "POST /a?b=1 HTTP/2" 201 -';
const ENVOY_HEADERS = '"App/1 (x; y)" "7c1e" "shop.test" "10.0.0.5:80"';
const ALB = (client) =>
  `2026-03-01T12:00:02.500000Z app/shop/1a2b ${client} 10.0.0.5:80 0.001 2.498 -1 201 - 40 17 ` +
  '"POST https://shop.test:443/a?b=1 HTTP/2.0" "App/1 (x; y)" ECDHE-RSA-AES128-GCM-SHA256 TLSv1.2';
const ALB_END = 'arn:aws:elasticloadbalancing:eu-west-1:1:targetgroup/shop/3c "Root=1-2-3" "shop.test" "-" 0';
const IIS_FIELDS =
  '#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip cs(User-Agent) cs(Referer) ' +
  'sc-status sc-substatus sc-win32-status time-taken';
const CLOUDFRONT_FIELDS =
  '#Fields: date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) ' +
  'cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header cs-protocol cs-bytes ' +
  'time-taken x-forwarded-for';
const cloudFront = (stem, agent) =>
  `2026-03-01 12:00:02 FRA56-P1 17 192.0.2.7 POST d1.cloudfront.net ${stem} 201 - ${agent} b=1 - Miss id== shop.test https 40 2.204 -`.replaceAll(
    ' ',
    '\t',
  );

/** What it is, what `--format` takes, the name in the summary, its lines, and how it differs from `REQUEST`. */
const CASES = [
  ['common', 'apache', 'common', `192.0.2.7 - - ${COMMON}`, { userAgent: undefined }],
  ['an identity and a user', 'common', 'common', `192.0.2.7 ident bo ${COMMON}`, { values: new Map([['user', 'bo']]) }],
  ["Apache's empty user", 'apache', 'common', `192.0.2.7 - "" ${COMMON}`, { values: undefined }],
  ['combined', 'nginx', 'combined', COMBINED, { ...AGENT, referer: 'https://from.test/', host: undefined }],
  ['main', 'main', 'combined', `${COMBINED} "unknown, 198.51.100.1"`, { forwardedFor: 'unknown, 198.51.100.1' }],
  ['a virtual host', 'combined', 'combined', `shop.test ${COMBINED}`, { host: 'shop.test' }],
  ['a virtual host that is an address', 'combined', 'combined', `10.0.0.1:80 ${COMBINED}`, { host: '10.0.0.1:80' }],
  ['a host after the time', 'combined', 'combined', COMBINED.replace('] ', '] "shop.test" '), { host: 'shop.test' }],
  [
    'extra fields',
    'combined',
    'combined',
    `${COMBINED} 0.004 "10.0.0.5:80" 10.0.0.6 host=shop.test xff="198.51.100.1"`,
    { ...AGENT, host: 'shop.test', forwardedFor: '198.51.100.1' },
  ],
  ['IPv6', 'combined', 'combined', COMBINED.replace('192.0.2.7', '2001:DB8:0::7'), { address: '2001:db8::7' }],
  ['IPv4 in IPv6', 'combined', 'combined', `::ffff:${COMBINED}`, {}],
  ['$time_iso8601', 'combined', 'combined', COMBINED.replace(AT, '[2026-03-01T13:00:00+01:00]'), {}],
  ['a user who looks like a time', 'nginx', 'common', `192.0.2.7 - a [01/Jan/2001 00.00] b ${COMMON}`, {}],
  [
    'ingress-nginx',
    'ingress-nginx',
    'ingress-nginx',
    `${COMBINED.replace(':00 +', ':02 +')} 310 2.040 [shop-web-80] [] 10.0.0.5:80, 10.0.0.6:80 0, 17 1.000, 1.040 502, 201 9f3a`,
    { ...AGENT, forwardedFor: undefined },
  ],
  [
    "Traefik's text",
    'traefik',
    'Traefik',
    `192.0.2.7 - - ${COMMON} "-" "a "b" \\x41" 12 "web@file" "http://10.0.0.5:80" 6ms`,
    { userAgent: 'a "b" \\x41', forwardedFor: undefined },
  ],
  [
    'Traefik with no router',
    'traefik',
    'Traefik',
    `192.0.2.7 - - ${COMMON} "-" "-" 1 "-" - 0ms`,
    { userAgent: undefined },
  ],
  ['HAProxy', 'haproxy', 'HAProxy', HAPROXY('192.0.2.7:5000', '"POST /a?b=1 HTTP/1.1"'), {}],
  [
    'HAProxy with IPv6, captures and TLS',
    'haproxy',
    'HAProxy',
    HAPROXY('2001:db8::7:5000', '{a#7Cb|198.51.100.1} {x} "POST https://shop.test/#23 HTTP/2.0" 0/0/0/0/0 a/TLSv1.3/b'),
    { address: '2001:db8::7', forwardedFor: '198.51.100.1', host: 'shop.test', target: 'https://shop.test/#' },
  ],
  ["HAProxy's own cut", 'haproxy', 'HAProxy', HAPROXY('192.0.2.7:5000', '"POST /a?b=1'), {}],
  [
    "HAProxy's ingress",
    'haproxy',
    'HAProxy',
    HAPROXY('192.0.2.7:1', '"POST shop.test/a?b=1 HTTP/1.1"'),
    { host: 'shop.test' },
  ],
  ['Envoy', 'envoy', 'Envoy', `${ENVOY} 40 17 5 - "192.0.2.7" ${ENVOY_HEADERS}`, { ...AGENT, host: 'shop.test' }],
  [
    'Istio',
    'istio',
    'Envoy',
    `${ENVOY} via_upstream - "-" 40 17 5 4 "-" ${ENVOY_HEADERS} inbound|80|| 127.0.0.6:1 10.0.0.5:80 192.0.2.7:5000 - default`,
    { ...AGENT, host: 'shop.test' },
  ],
  [
    'ALB',
    'alb',
    'AWS ALB',
    `h2 ${ALB('192.0.2.7:5000')} ${ALB_END} 2026-03-01T12:00:00.000000Z "forward" "-" "-" "10.0.0.5:80" "201" "-" "-" TID_1`,
    { ...AGENT, host: 'shop.test' },
  ],
  [
    'ALB with no start',
    'alb',
    'AWS ALB',
    `https ${ALB('2001:db8::7:5000')}`,
    { address: '2001:db8::7', timeMs: START_MS + 2500 },
  ],
  ['a Classic Load Balancer', 'elb', 'AWS ALB', ALB('192.0.2.7:5000'), { timeMs: START_MS + 2500 }],
  [
    'IIS',
    'iis',
    'W3C',
    [
      '#Software: IIS',
      IIS_FIELDS,
      '2026-03-01 12:00:01 10.0.0.5 POST /a b=1 443 - 192.0.2.7 App/1+(x;+y) - 201 0 0 1015',
    ],
    AGENT,
  ],
  [
    'CloudFront',
    'cloudfront',
    'CloudFront',
    ['#Version: 1.0', CLOUDFRONT_FIELDS, cloudFront('/a%252Fb%22', 'App/1%20(x;%2520y)')],
    { ...AGENT, host: 'shop.test', target: '/a%2Fb"?b=1' },
  ],
  [
    "nginx's variables as JSON",
    'json',
    'JSON',
    '{"time_local":"01/Mar/2026:12:00:00 +0000","remote_addr":"192.0.2.7","request":"POST /a?b=1 HTTP/1.1","uri":"/index.php","status":"201","request_time":"0.1","http_x_api_key":"k"}',
    { headers: new Map([['x-api-key', 'k']]) },
  ],
  [
    "Caddy's console",
    'caddy',
    'Caddy JSON',
    '2026/03/01 12:00:00.250\t\u001b[34mINFO\u001b[0m\thttp.log.access.log0\thandled request\t{"request": {"remote_ip": "192.0.2.7", "method": "POST", "uri": "/a?b=1"}, "duration": 0.25, "status": 201}',
    {},
  ],
  [
    "CloudFront's JSON",
    'json',
    'CloudFront JSON',
    '{"date":"2026-03-01","time":"12:00:02","x-edge-location":"FRA6-C1","c-ip":"192.0.2.7","cs-method":"POST","cs-uri-stem":"/%61","cs-uri-query":"b=1","sc-status":"201","cs(User-Agent)":"a%20b","time-taken":"2.100"}',
    { userAgent: 'a b' },
  ],
  [
    'pino-http',
    'ndjson',
    'JSON',
    `{"time":${START_MS},"hostname":"web-1","req":{"method":"POST","url":"/a?b=1","headers":{"host":"shop.test","user-agent":"App/1 (x; y)"},"remoteAddress":"::ffff:192.0.2.7"},"res":{"statusCode":201}}`,
    { ...AGENT, host: 'shop.test' },
  ],
  [
    "Elastic's common schema",
    'json',
    'JSON',
    '{"@timestamp":"2026-03-01T12:00:00Z","source":{"ip":"192.0.2.7"},"http":{"request":{"method":"post"},"response":{"status_code":201}},"url":{"path":"/a","query":"b=1"},"host":{"name":"web-1"}}',
    { host: undefined },
  ],
  [
    'a JSON array with an object on each line',
    'json',
    'JSON',
    ['[', ` {"ts":${START_MS / 1000},"ip":"192.0.2.7","method":"POST","path":"/a?b=1","status":201},`, ']'],
    {},
  ],
  ...[',', ';', '\t', '|'].map((separator) => [
    `CSV with ${JSON.stringify(separator)}`,
    'csv',
    'CSV',
    [
      'Date,Time,Client IP,Method,URL,User Agent,Status',
      '2026-03-01,12:00:00,192.0.2.7,POST,/a?b=1,"a ""b"",c",201',
    ].map((row) => row.replaceAll(',', separator)),
    { userAgent: `a "b"${separator}c` },
  ]),
];

describe.each(CASES)('%s', (_, format, name, lines, differences) => {
  test('is recognised, or insisted on', async () => {
    for (const options of [{}, { format }]) {
      const log = await read([lines].flat(), options);
      expect(log).toMatchObject({
        skipped: 0,
        formats: [{ name, requests: 1 }],
        all: [{ ...REQUEST, ...differences }],
      });
    }
  });

  test('cut anywhere in a last line, gives no other client, time or path', async () => {
    const whole = [lines].flat().join('\n');
    const [{ address, target }] = (await read(`${whole}\n`)).all;
    const lastLine = whole.slice(whole.lastIndexOf('\n') + 1);
    for (let length = 2; length < lastLine.length; length += 7) {
      const log = await read(`${whole}\n${lastLine.slice(0, length)}`);
      for (const request of log.all) expect(request).toMatchObject({ address, target });
      expect(log.requests + log.skipped).toBe(2);
    }
  });
});

test('--format leaves out the other formats, and says so if that is all', async () => {
  const mixed = [COMBINED, HAPROXY('192.0.2.8:1', '"GET / HTTP/1.1"')];
  expect(await read(mixed)).toMatchObject({ requests: 2 });
  expect(await read(mixed, { format: 'haproxy' })).toMatchObject({ skipped: 1, all: [{ address: '192.0.2.8' }] });
  await expect(read(sample('caddy-json'), { format: 'nginx' })).rejects.toThrow('Leave out --format');
});

test.each(['-', '', '\\x16\\x03\\x01 \\x00', 'NOT A REQUEST', 'GET'])('%j is no request', async (request) => {
  const log = await read([`192.0.2.7 - - ${AT} "${request}" 400 0 "-" "-"`]);
  expect(log).toMatchObject({ requests: 0, skippedReasons: [{ reason: 'not an HTTP request', lines: 1 }] });
});

test.each([
  ['GET /old', '/old'],
  ['OPTIONS * HTTP/1.0', '*'],
  ['GET /a b HTTP/1.1', '/a b'],
  ['GET /\\\\x41\\x5Cx41 HTTP/1.1', '/\\x41\\x41'],
  ['GET /\\t\\u001b\\xff HTTP/1.1', '/\t\u001b\ufffd'],
])('the target of %s', async (request, target) => {
  expect(await readOne(`192.0.2.7 - - ${AT} "${request}" 200 0`)).toMatchObject({ target });
});

test('#Fields may change within a file, and its times are UTC in any zone', async () => {
  const lines = [
    '#Fields: date time c-ip cs-uri-stem',
    '2026-03-01 12:00:00 192.0.2.7 /one',
    '#Date: 2026-03-01 12:00:01',
    '#Fields: date time cs-uri-stem cs(X-Api-Key) c-ip',
    '2026-03-01 12:00:01 /two k+1 192.0.2.8',
  ];
  const log = await read(lines, { timeZone: 'Asia/Tokyo' });
  expect(log).toMatchObject({ skipped: 0, firstMs: START_MS, all: [{ target: '/one' }, { address: '192.0.2.8' }] });
  expect(headerOf(log.all[1], 'x-api-key')).toBe('k+1');
});

test("Caddy's errors and an application's own JSON are not requests", async () => {
  const [first] = sample('caddy-json').toString().split('\n');
  const others = [first.replace('log.access', 'log.error'), '{"ts":1798188153,"ip":"192.0.2.1","msg":"signed in"}'];
  expect(await read([first, ...others, '{"level":"info","msg":"serving"}'])).toMatchObject({ requests: 1, skipped: 3 });
});

test('a CSV cell may hold line ends, and a row that was cut inside quotes takes no others with it', async () => {
  const row = (path, agent) => `2026-03-01T12:00:00Z,192.0.2.7,${path},${agent}`;
  const log = await read([
    'Requests in March',
    'time,ip,path,ua',
    row('/1', '"a\n\nb"'),
    row('/2', '"cu'),
    row('/3', 'c'),
    ',,,',
  ]);
  expect(log.all).toMatchObject([{ target: '/1', userAgent: 'a\n\nb' }, { target: '/3' }]);
  expect(log.skippedLines).toMatchObject([{ line: 1 }, { line: 6, reason: 'cut short' }]);
});

test('a CSV row with a bare separator in a value is skipped, not misread', async () => {
  const log = await read(['time,ip,ua,path', '1772366400,192.0.2.7,a,/1', '1772366400,192.0.2.7,a, b,/2']);
  expect([targetsOf(log), log.skippedLines[0].reason]).toEqual([['/1'], 'more columns than the heading']);
});

describe('--field', () => {
  const fields = ['time=when', 'address=who.ip', 'header:X-Api-Key=key', 'value:plan=Plan'];
  const expected = {
    timeMs: START_MS,
    address: '192.0.2.7',
    headers: new Map([['x-api-key', '42']]),
    values: new Map([['plan', 'pro']]),
  };

  test('names fields of JSON and columns of CSV, in place of the usual ones', async () => {
    const json = '{"when":"2026-03-01T12:00Z","ip":"10.0.0.1","who":{"ip":"192.0.2.7"},"key":42,"plan":"pro"}';
    expect(await readOne(json, { fields })).toMatchObject(expected);
    const csv = ['ip,when,who.ip,key,plan', '10.0.0.1,2026-03-01T12:00Z,192.0.2.7,42,pro'];
    expect(await readOne(csv, { fields })).toMatchObject(expected);
  });

  test("names extra fields and HAProxy's captures, by number or name", async () => {
    const line = `${lineAt(0)} "42" plan=pro 192.0.2.7`;
    expect(await readOne(line, { fields: ['header:x-api-key=1', 'value:plan=plan', 'address=3'] })).toMatchObject(
      expected,
    );
    const captured = HAPROXY('192.0.2.7:1', '{shop.test|App/1 (x; y)} "GET / HTTP/1.1"');
    expect(await readOne(captured, { fields: ['host=1', 'user-agent=2'] })).toMatchObject({
      ...AGENT,
      host: 'shop.test',
    });
  });

  test('warns of a name that no line has', async () => {
    const { warnings } = await read(sample('caddy-json'), { fields: ['value:plan=tier'] });
    expect(warnings).toEqual(['--field value:plan=tier changed nothing, since no line has that field.']);
  });
});

test("JSON's keys are only text", async () => {
  const line =
    '{"ts":1772366400,"ip":"192.0.2.7","__proto__":{"path":"/x"},"headers":{"constructor":[{"toString":1},"a"]}}';
  const log = await read([line]);
  expect(essenceOf(log)).toEqual([[START_MS, '192.0.2.7', '', '', undefined, undefined]]);
  expect([headerOf(log.all[0], 'constructor'), headerOf(log.all[0], 'toString')]).toEqual(['a', undefined]);
});
