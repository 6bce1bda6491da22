import { parsePolicy } from 'headgate/policy';
import { expect, test } from 'vitest';
import { oneRule, SAMPLE } from './support.js';

const warningsOf = (policy) => parsePolicy(policy).current.warnings;
const OWN_KEY = expect.stringContaining('a client can choose its own key');
const BY_KEY = { name: 'api', match: { method: 'POST', path: '/api/v1/**' }, key: 'header:k', limits: '1/s' };
const guarded = (guard) => ({ rules: [{ name: 'guard', limits: '9/s', ...guard }, BY_KEY] });

test('the sample has no warning, but has one on its line without its address rule', () => {
  expect(warningsOf(SAMPLE)).toEqual([]);
  expect(warningsOf(SAMPLE.replace('600/min', '600/min\n    key: global'))).toEqual([
    expect.stringMatching(/^line 14: Rule 'api' counts by header:x-api-key, .* Add a rule with key: address/),
  ]);
});

test.each(['header:k', 'query:k', 'cookie:k', 'param:id', 'path', 'host', ['address', 'query:k']])(
  'a client can choose the key %j',
  (key) => expect(warningsOf(oneRule({ key, match: { path: '/:id' } }))).toEqual([OWN_KEY]),
);

test.each([
  { key: 'value:user' },
  { key: 'global' },
  { key: 'host', match: { host: ['a.example', 'b.example'] } },
  { key: ['address', 'path'], match: { path: '/a' } },
  { tier: 'value:plan', tiers: { pro: '2/s' } },
  { match: { not: { path: '/free' } } },
])('a client can choose nothing in %j', (rule) => expect(warningsOf(oneRule(rule))).toEqual([]));

test.each([
  {},
  { match: { path: '/api/**' } },
  { match: { method: ['GET', 'POST'] } },
  { match: { not: { path: '/img/**' } } },
])('the address rule %j is over the other', (guard) => expect(warningsOf(guarded(guard))).toEqual([]));

test.each([
  { match: { path: '/api/v1/users' } },
  { match: { path: '/api/*' } },
  { match: { method: 'GET' } },
  { match: { not: { path: '/api/v1/free' } } },
  { shadow: true },
  { limits: 'unlimited' },
  { cost: 0 },
  { count: 'failures' },
])('the address rule %j is not over the other', (guard) => expect(warningsOf(guarded(guard))).toEqual([OWN_KEY]));

test('a client can choose a tier that comes from its request', () => {
  expect(warningsOf(oneRule({ tier: 'header:x-plan', tiers: { pro: '2/s' } }))).toEqual([
    expect.stringContaining('takes its tier from header:x-plan, so a client can choose its own tier'),
  ]);
});

test('a client can choose an exemption by header or host, unless it needs an address too', () => {
  const header = { 'x-token': 'secret' };
  const warnings = warningsOf({
    exempt: [{ header }, { host: 'inner' }, { header, address: '10.0.0.0/8' }, { path: '/health' }],
    ...oneRule({ match: { not: { header } } }),
  });
  expect(warnings.map((warning) => warning.split(',')[0])).toEqual([
    'exempt goes by the header x-token',
    'exempt goes by the host',
    "Rule 'r''s not goes by the header x-token",
  ]);
  expect(warnings.join()).not.toContain('secret');
});

test('a duration with no unit has a warning on its line, unless it is plainly milliseconds', () => {
  const policy = `rules:
    name: a
    limits: { algorithm: gcra, limit: 5, per: 60 }
    match: { header: { per: 5 } }
    blockFor: [500ms, 3600, 60000, .inf]`;
  expect(warningsOf(policy)).toEqual([
    'line 3: per is 60, which is in milliseconds. Write 60s for seconds, or 60ms.',
    'line 5: blockFor is 3600, which is in milliseconds. Write 3600s for seconds, or 3600ms.',
  ]);
});

test.each([
  [{ limits: '5/min', cost: 6 }, 'its limits'],
  [{ limits: { calls: '5/min', rows: '9/min' }, cost: { calls: 1, rows: 10 }, shadow: true }, 'its limits'],
  [{ limits: '9/min', cost: 6, tier: 'value:plan', tiers: { free: '5/min' } }, "the limits of tier 'free'"],
  [{ limits: '5/min', cost: 5 }, undefined],
  [{ limits: '0/min', cost: 5 }, undefined],
  [{ limits: '1/min', cost: 5, tier: 'pro', tiers: { pro: '5/min' } }, undefined],
])('the cost in %j can never fit: %s', (rule, where) => {
  expect(warningsOf(oneRule(rule))).toEqual(where ? [expect.stringContaining(`costs more than ${where} ever`)] : []);
});
