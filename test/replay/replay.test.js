import { readdirSync } from 'node:fs';
import { createLimiter, manualClock, memoryStore, tryConsumeAll } from 'headgate';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { readRuleSet } from '../../src/policy/read.ts';
import { replay } from '../../src/replay/replay.ts';
import { fileWith } from '../cli/support.js';
import { randomFor, runs } from '../model/random.js';
import { caddyLog, flagsFor, jsonOf, nginxLog, replayed, START_MS, times } from './support.js';

afterEach(() => vi.useRealTimers());

const SAMPLES = 'test/replay/logs/samples';
const SAME_REQUESTS = /^(nginx-combined|apache-vhost_combined|caddy-json|traefik-json|haproxy-httplog)\.log$/;
const refusalsOf = ({ rules }) => Object.fromEntries(rules.map(({ name, refused }) => [name, refused]));
const login = (fields) => ({ rules: [{ name: 'login', match: { method: 'POST', path: '/login' }, ...fields }] });

test('five servers that logged the same requests give the same refusals', async () => {
  const files = readdirSync(SAMPLES).filter((file) => SAME_REQUESTS.test(file));
  expect(files).toHaveLength(5);
  for (const file of files) {
    const result = await jsonOf(['replay', `${SAMPLES}/${file}`, ...flagsFor(login({ limits: '2/min' }))]);
    expect(result, file).toMatchObject({
      refused: 4,
      allowed: result.requests - 4,
      rules: [
        { name: 'login', matched: 6, refused: 4, keys: 1, keysRefused: 1, top: [{ key: '127.0.0.14', refused: 4 }] },
      ],
    });
  }
});

test('every request is allowed, refused, exempt or denied', async () => {
  const policy = {
    exempt: [{ path: '/health' }],
    deny: [{ address: '203.0.113.0/24' }],
    ...login({ limits: '2/min' }),
  };
  const log = caddyLog([
    ...times(5, { request: 'POST /login' }),
    ...times(4, { request: 'GET /health' }),
    { request: 'GET /health', address: '203.0.113.9' },
    ...times(7, { request: 'GET /no-rule' }),
  ]);
  expect(await replayed(`${log}junk\n`, policy)).toMatchObject({
    requests: 17,
    skipped: 1,
    allowed: 9,
    refused: 3,
    exempt: 4,
    denied: 1,
  });
});

test('an empty log has no requests, and nothing to warn of', async () => {
  expect(await replayed('', '1/s')).toMatchObject({
    requests: 0,
    from: null,
    warnings: [],
    rules: [{ keys: 0, top: [] }],
  });
});

test('each rule counts what it objected to, and a refusal spends nothing of the others', async () => {
  const policy = {
    rules: [
      { name: 'all', limits: '4/min' },
      { name: 'search', match: { path: '/search' }, limits: '2/min' },
    ],
  };
  const log = caddyLog([...times(5, { request: 'GET /search' }), ...times(3), { request: 'GET /search' }]);
  const result = await replayed(log, policy);
  expect([result.refused, refusalsOf(result)]).toEqual([5, { all: 2, search: 4 }]);
});

test('a shadow rule objects, and refuses nothing', async () => {
  const policy = {
    rules: [
      { name: 'trial', limits: '1/min', shadow: true },
      { name: 'real', limits: '4/min' },
    ],
  };
  const result = await replayed(caddyLog(times(5)), policy);
  expect([result.refused, refusalsOf(result)]).toEqual([1, { trial: 4, real: 1 }]);
});

test.each([
  ['failures', [200, 200, 200, 401, 401, 200], 1],
  ['successes', [500, 500, 500, 200, 200, 500], 1],
  // A client that hung up counts, as it does in the middleware.
  ['successes', [499, 499, 200], 1],
  ['failures', [0, 0, 200], 1],
  ['all', [200, 401, 200, 401], 2],
])('count: %s goes by the logged statuses %j', async (count, statuses, refused) => {
  const log = caddyLog(statuses.map((status) => ({ request: 'POST /login', status })));
  expect(await replayed(log, login({ limits: '2/min', count }))).toMatchObject({ refused });
});

test('blocks grow, and calendars turn, by the time in the log', async () => {
  const tries = [0, 1, 59, 62, 63, 200, 664].map((second) => ({ at: second * 1000, request: 'POST /login' }));
  expect(await replayed(caddyLog(tries), login({ limits: '1/10s', blockFor: ['1m', '10m'] }))).toMatchObject({
    allowed: 3,
  });
  const aroundMidnight = [-2, -1, 0, 1].map((ms) => ({ at: 15 * 3_600_000 + ms }));
  expect(await replayed(caddyLog(aroundMidnight), '1/calendar day')).toMatchObject({ allowed: 2, refused: 2 });
});

test('requests are taken in order of their time', async () => {
  expect(await replayed(caddyLog([{ at: 0 }, { at: 20_000 }, { at: 10_000 }]), '1/10s')).toMatchObject({ refused: 0 });
});

test('the most refused come first, with the agent of most of their refusals', async () => {
  const log = caddyLog([
    ...times(3, { address: '192.0.2.1', agent: 'one' }),
    ...['first', 'odd', 'usual', 'usual', 'odd', 'usual'].map((agent) => ({ address: '2001:db8::1', agent })),
    ...times(2, { address: '192.0.2.3' }),
    { address: '192.0.2.4' },
  ]);
  expect((await replayed(log, '1/min', '--top', '2')).rules[0]).toMatchObject({
    keys: 4,
    keysRefused: 3,
    top: [
      { key: '2001:db8::/56', requests: 6, refused: 5, userAgent: 'usual', hasOtherUserAgents: true },
      { key: '192.0.2.1', requests: 3, refused: 2, userAgent: 'one', hasOtherUserAgents: false },
    ],
  });
});

test('it decides as limiters in a program do', async () => {
  const LIMITS = [
    '3/s; 20/min',
    { algorithm: 'gcra', limit: 2, per: '1s', burst: 3 },
    { algorithm: 'fixedWindow', limit: 4, per: '3s' },
    { algorithm: 'slidingLog', limit: 5, per: '4s' },
  ];
  for (let run = 0; run < runs(8); run++) {
    const random = randomFor(run);
    const options = ['a', 'b'].map((name) => ({
      name,
      limits: random.pick(LIMITS),
      blockFor: random.pick([undefined, '2s']),
    }));
    let at = 0;
    const requests = times(200, () => {
      at += random.int(0, 200);
      return { at, address: `192.0.2.${random.int(1, 3)}` };
    });

    const clock = manualClock();
    const store = memoryStore({ clock });
    const limiters = options.map((each) => createLimiter({ ...each, store }));
    const expected = { refused: 0, a: 0, b: 0 };
    for (const each of limiters) each.on('decision', (_, { reason }) => (expected[each.name] += reason ? 1 : 0));
    for (const { at, address } of requests) {
      clock.set(START_MS + at);
      if (!(await tryConsumeAll(limiters.map((limiter) => ({ limiter, key: address })))).allowed) expected.refused++;
    }

    const result = await replayed(caddyLog(requests), { rules: options });
    expect({ refused: result.refused, ...refusalsOf(result) }).toEqual(expected);
    expect(result.refused).toBeGreaterThan(0);
  }
});

test('real time, passing while the log is read, frees no key', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'Date'] });
  const clients = (at) => times(1500, (index) => ({ at, address: `198.18.${index >> 8}.${index & 255}` }));
  async function* slowly() {
    for (const at of [0, 1000, 2000, 3000]) {
      yield Buffer.from(nginxLog(clients(at)));
      vi.advanceTimersByTime(3_600_000);
    }
  }
  const logs = { paths: ['-'], stdin: slowly(), reorder: 1 };
  const { result } = await replay(readRuleSet({ rules: [{ name: 'a', limits: '1/min' }] }), logs, { top: 0 });
  expect(result).toMatchObject({ allowed: 1500, refused: 4500 });
});

test('with too many keys it says so, and still decides them all and finds the most refused', async () => {
  const log = nginxLog([
    ...times(20, (index) => ({ address: `192.0.2.${index}` })),
    ...times(9, { address: '192.0.2.99' }),
  ]);
  const ruleSet = readRuleSet({ rules: [{ name: 'a', limits: '1/min' }] });
  const { result } = await replay(ruleSet, { paths: [fileWith(log, 'access.log')] }, { top: 1, maxKeys: 10 });
  expect(result).toMatchObject({ refused: 8, rules: [{ keys: 11, top: [{ key: '192.0.2.99', refused: 8 }] }] });
  expect(result.warnings).toEqual([expect.stringContaining('the counts of keys')]);
});

describe('what a log cannot show', () => {
  const unjudgedBy = async (log, policy) =>
    (await replayed(log, policy)).unjudged.map(({ rule, what }) => `${rule} ${what}`);

  test('a concurrency limit is named, and the rates beside it are judged', async () => {
    const limits = { rate: '3/min', busy: { algorithm: 'concurrency', limit: 1 } };
    const result = await replayed(caddyLog(times(5)), { rules: [{ name: 'api', limits }] });
    expect(result).toMatchObject({ refused: 2, unjudged: [{ rule: 'api', what: 'concurrency' }] });
  });

  test('sources are named only where the log lacks them', async () => {
    const policy = {
      exempt: [{ header: { 'x-internal': 'yes' } }],
      rules: [
        {
          name: 'api',
          key: ['header:x-api-key', 'query:q'],
          tier: 'value:plan',
          limits: '1/min',
          tiers: { pro: '9/min' },
        },
        { name: 'site', match: { host: 'shop.test' }, key: 'cookie:sid', limits: '1/min' },
      ],
    };
    expect((await unjudgedBy(nginxLog([{}]), policy)).sort()).toEqual([
      'api header:x-api-key',
      'api value:plan',
      'null header:x-internal',
      'site cookie:sid',
      'site host',
    ]);
    const headers = { 'X-Api-Key': 'k', 'X-Internal': 'no', Cookie: 'sid=1' };
    expect(await unjudgedBy(caddyLog([{ headers }]), policy)).toEqual(['api value:plan']);
  });

  test('count is named if there is no status', async () => {
    const log = '{"time":"2026-03-02T09:00:00Z","ip":"192.0.2.1","method":"POST","path":"/login"}\n';
    expect(await unjudgedBy(log, login({ limits: '1/min', count: 'failures' }))).toEqual(['login status']);
  });

  test.each([
    ['10/s; 100/min', ['too coarse for 10/s in rule a']],
    [{ algorithm: 'gcra', limit: 60, per: '1m', burst: 2 }, ['too coarse for 60/min burst 2 in rule a']],
    [{ algorithm: 'tokenBucket', capacity: 100, refill: 1, per: '1s' }, []],
    ['100/10s; 1000/calendar day', []],
  ])('whole seconds are too coarse, or not, for %j', async (limits, warnings) => {
    const [policy, requests] = [{ rules: [{ name: 'a', limits }] }, [{ at: 0 }, { at: 1234 }]];
    expect((await replayed(nginxLog(requests), policy)).warnings).toEqual(
      warnings.map((text) => expect.stringContaining(text)),
    );
    expect((await replayed(caddyLog(requests), policy)).warnings).toEqual([]);
  });

  test('a load balancer is noticed, and --trust-proxy sees past it', async () => {
    const requests = times(40, (index) => ({ address: `10.0.0.${index % 2}`, forwardedFor: `198.51.100.${index}` }));
    const blind = await replayed(nginxLog(requests), '5/min');
    expect(blind.warnings).toEqual([expect.stringMatching(/^100% .* 2 private addresses .* pass --trust-proxy 1/)]);
    expect(await replayed(nginxLog(requests), '5/min', '--trust-proxy', '1')).toMatchObject({
      refused: 0,
      warnings: [],
    });
  });

  test.each([
    ['many private addresses', (index) => `10.0.0.${index}`],
    ['one public address', () => '172.32.0.1'],
    ['a private address with half the requests', (index) => (index % 2 ? '10.0.0.1' : `192.0.2.${index}`)],
  ])('%s is no load balancer', async (_, addressOf) => {
    const log = nginxLog(times(40, (index) => ({ address: addressOf(index) })));
    expect((await replayed(log, '5/min')).warnings).toEqual([]);
  });

  test('it says that a limit was already in force', async () => {
    const { warnings } = await replayed(nginxLog([{}, { status: 429 }, { status: 429 }]), '5/min');
    expect(warnings).toEqual([expect.stringMatching(/^2 of the requests had status 429/)]);
  });
});
