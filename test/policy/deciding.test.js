import { addressKey, createLimiter, tryConsumeAll } from 'headgate';
import { parsePolicy } from 'headgate/policy';
import { redisStore } from 'headgate/redis';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { PolicyEnforcer } from '../../src/policy/enforcer.ts';
import { sharedRedis } from '../support/shared-redis.js';
import { CLIENT, enforce, oneRule, requestOf } from './support.js';

afterEach(() => vi.restoreAllMocks());

const remainingOf = (permit) => Object.fromEntries(permit.limits.map((each) => [each.limiter, each.remaining]));

test('a request that one rule refuses spends nothing of another, whose usage code reaches by name', async () => {
  const { passes, store } = enforce(`rules:
    - { name: wide, limits: 9/h }
    - { name: narrow, match: { path: /a }, limits: 1/h }`);
  expect([passes('/a'), passes('/a'), passes('/a'), passes('/b')]).toEqual([true, false, false, true]);
  const inCode = createLimiter({ name: 'wide', limits: '9/h', store });
  expect((await inCode.inspect(addressKey(CLIENT))).limits[0].remaining).toBe(7);
});

test('cost is a number, or one for each limit', () => {
  const left = (cost) => {
    const { enforcer, judge } = enforce(oneRule({ limits: { calls: '10/h', rows: '100/h' }, cost }));
    return enforcer.acquire(judge('/')).limits.map(({ remaining }) => remaining);
  };
  expect([left(3), left({ calls: 1, rows: 40 })]).toEqual([
    [7, 97],
    [9, 60],
  ]);
});

test.each(['Infinity', 'forever'])('blocks grow by blockFor, to one that never ends: %s', (endless) => {
  const { enforcer, judge, clock } = enforce(`rules: { name: a, limits: 1/s, blockFor: [1m, 1h, ${endless}] }`);
  const offend = () => [0, 1].map(() => enforcer.acquire(judge('/')))[1].retryAfterMs;
  expect(offend()).toBe(60_000);
  clock.advance('1m');
  expect(offend()).toBe(3_600_000);
  clock.advance('1h');
  expect(offend()).toBe(Infinity);
});

test('a shadow rule objects, but refuses nothing and stays out of the headers', () => {
  const { enforcer, judge } = enforce(`rules:
    - { name: trial, limits: 1/h, shadow: true }
    - { name: real, match: { path: /a }, limits: 5/h }`);
  const entries = judge('/a');
  enforcer.acquire(entries);
  const permit = enforcer.acquire(entries);
  expect([permit.allowed, ...entries.map((entry) => enforcer.reasonOf(entry, permit))]).toEqual([
    true,
    'limited',
    undefined,
  ]);
  expect(enforcer.report(entries, permit).statuses(permit)).toMatchObject([{ limiter: 'real', remaining: 3 }]);
  expect(enforcer.report(judge('/b'), enforcer.acquire(judge('/b')))).toBeUndefined();
});

test('among many entries, those on one record are summed, and each limiter hears its own reason', async () => {
  const { enforcer } = enforce({
    rules: Array.from({ length: 40 }, (_, name) => ({ name, limits: name === 0 ? '0/h' : '9/h', shadow: name === 0 })),
  });
  const { limiters } = enforcer;
  const reasons = [];
  for (const limiter of limiters.slice(0, 2)) limiter.on('decision', (_decision, { reason }) => reasons.push(reason));
  const extra = ['a', 'b'].map((key) => ({ limiter: limiters[39], key }));
  const { limits } = await tryConsumeAll([...limiters.map((limiter) => ({ limiter, key: 'a' })), ...extra]);
  expect(limits.map(({ remaining }) => remaining)).toEqual([0, ...Array(38).fill(8), 7, 8]);
  expect(reasons.map(Boolean)).toEqual([true, false]);
});

describe.each(['memory', 'Redis'])('on %s', (kind) => {
  const redis = kind === 'Redis' ? sharedRedis() : undefined;
  let prefixes = 0;
  const enforcerOf = (policy) => {
    const store = redis && redisStore({ client: redis.client, timeout: '30s', prefix: `p${prefixes++}` });
    return new PolicyEnforcer(parsePolicy(policy), { store });
  };

  test.each([
    [200, { all: 7, failures: 8, successes: 7 }],
    [401, { all: 7, failures: 7, successes: 8 }],
    [undefined, { all: 7, failures: 7, successes: 7 }],
  ])('count refunds only its own rule after status %s', async (status, expected) => {
    const enforcer = enforcerOf({ rules: Object.keys(expected).map((name) => ({ name, count: name, limits: '9/h' })) });
    const entries = enforcer.judge(requestOf('/'));
    await enforcer.finish(entries, await enforcer.acquire(entries), status);
    expect(remainingOf(await enforcer.acquire(entries))).toEqual(expected);
  });

  test('a doubtful path meets 1,000 rules in one decision, and the headers tell of the tightest 16', async () => {
    const ruleAt = (_, at) => ({ name: at, match: { path: `/${at}` }, limits: `${1000 - at}/h` });
    const enforcer = enforcerOf({ rules: Array.from({ length: 1000 }, ruleAt) });
    const entries = enforcer.judge(requestOf('/%zz'));
    const permit = await enforcer.acquire(entries);
    expect([permit.allowed, permit.degraded, permit.limits.length]).toEqual([true, false, 1000]);
    const reported = enforcer.report(entries, permit).statuses(permit);
    expect(reported.map(({ remaining }) => remaining)).toEqual([...Array(16).keys()]);
    expect(await enforcer.acquire(entries)).toMatchObject({ allowed: false, reason: 'limited' });
  });

  if (!redis) return;
  test('each rule has its own onStoreError', async () => {
    vi.spyOn(console, 'warn').mockImplementation(() => {});
    const client = redis.client.duplicate({ lazyConnect: true, enableOfflineQueue: false });
    await client.connect();
    client.disconnect();
    const rules = ['allow', 'deny', 'local'].map((name) => ({
      name,
      match: { path: `/${name}` },
      limits: '1/h',
      onStoreError: name,
    }));
    const enforcer = new PolicyEnforcer(parsePolicy({ rules }), { store: redisStore({ client }) });
    const reasons = [];
    for (const path of ['/allow', '/allow', '/deny', '/local', '/local']) {
      reasons.push((await enforcer.acquire(enforcer.judge(requestOf(path)))).reason);
    }
    expect(reasons).toEqual([undefined, undefined, 'unavailable', undefined, 'limited']);
  });
});

test('a value that the application does not supply brings a warning', () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  new PolicyEnforcer(parsePolicy(oneRule({ key: ['value:user', 'value:team'] })), { valueNames: ['user'] });
  expect(warn.mock.calls).toEqual([[expect.stringContaining("reads 'value:team', but values has no function")]]);
});

describe('eachLimiter', () => {
  const rulesOf = (limits) => ({ rules: Object.entries(limits).map(([name, each]) => ({ name, limits: each })) });

  function reloaded(eachLimiter) {
    const policy = parsePolicy(rulesOf({ kept: '1/h', changed: '1/h', dropped: '1/h' }));
    const enforcer = new PolicyEnforcer(policy, { eachLimiter });
    policy.current = parsePolicy(rulesOf({ kept: '1/h', changed: '2/h', added: '1/h' })).current;
    return enforcer.acquire(enforcer.judge(requestOf('/')));
  }

  test('hears of the limiters that a reload makes before they decide, and stops those that it drops', () => {
    const heard = [];
    reloaded((limiter) => {
      heard.push(`+${limiter.name}`);
      limiter.on('decision', () => heard.push(limiter.name));
      return () => heard.push(`-${limiter.name}`);
    });
    expect(heard.join(' ')).toBe('+kept +changed +dropped -changed -dropped +changed +added kept changed added');
  });

  test('fails the set-up if it throws, but no request after a reload', () => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    const fail = () => {
      throw new Error('mine');
    };
    expect(() => reloaded(fail)).toThrow('mine');
    expect(reloaded(({ name }) => (name === 'added' ? fail() : fail)).allowed).toBe(true);
    expect(warn.mock.calls.map(([, error]) => error.message)).toEqual(['mine', 'mine', 'mine']);
  });
});
