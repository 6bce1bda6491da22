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
