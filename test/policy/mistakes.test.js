import { inspect } from 'node:util';
import { loadPolicy, parsePolicy } from 'headgate/policy';
import { describe, expect, test } from 'vitest';
import { mistakesOf, oneRule } from './support.js';

/** The field is on line 3. */
const withField = (field) => `rules:\n  - name: a\n    ${field}\n${/^limits?:/.test(field) ? '' : '    limits: 1/s\n'}`;

test('every mistake is told at once, in order of line', () => {
  const text = `rules:
  - name: a
    match: { method: PSOT }
    limit: 5/min
  - name: a
    limits: 1/s
exmpt:
  - address: 10.0.0.0/33`;
  const message = `The policy has 5 mistakes:
  line 3: method cannot be 'PSOT'. Did you mean POST?
  line 4: A rule has no field 'limit'. Did you mean limits?
  line 5: The rule on line 2 is named 'a' too. Give each a name of its own.
  line 7: A policy has no field 'exmpt'. Did you mean exempt?
  line 8: address cannot be '10.0.0.0/33'. Write an IP address, a range such as 10.0.0.0/8 or 2001:db8::/32, or a list of them in [ ].`;
  expect(() => parsePolicy(text)).toThrow(expect.objectContaining({ code: 'INVALID_CONFIG', message }));
});

test.each([
  ['block_for: 1m', 'Did you mean blockFor?'],
  ['dryRun: true', 'Did you mean shadow?'],
  ['path: /a', 'Put it under match'],
  ['store: redis', 'The store is not in the policy'],
  ['match: { pth: /a }', 'Did you mean path?'],
  ['match: { ip: 10.0.0.1 }', 'Did you mean address?'],
  ['match: { query: a }', 'Only a key or a tier can read that'],
  ['match: { path:/a }', 'Put a space after the colon'],
  ['match: /a', "Write { path: '/a' }"],
  ['match: { not: {} }', 'would be every request'],
  ['match: { method: [] }', 'method is an empty list'],
  ['match: { method: ANY }', 'for all leave it out'],
  ['match: { path: login }', 'Start it with a slash'],
  ['match: { path: ^/a$ }', 'no regular expressions'],
  ['match: { path: /a/.* }', 'no regular expressions'],
  ['match: { path: "/a/{id}" }', 'write :name'],
  ['match: { path: "/a?b=1" }', 'without its query'],
  ['match: { path: /a** }', '** must be a whole segment'],
  ['match: { path: /**/a/** }', '** only once'],
  ['match: { path: /a/../b }', 'Write it tidied'],
  ['match: { path: /100% }', 'write %25'],
  ['match: { host: "a.example:80" }', 'no scheme, port or path'],
  ['match: { host: *.example }', 'If it is text, put it in quotes'],
  ['match: { address: 010.0.0.1 }', 'Write an IP address'],
  ['match: { header: { x-plan: “free” } }', 'These quotes are curly'],
  ['key: ip', 'Did you mean address?'],
  ['key: heder:x-key', 'Did you mean header:x-key?'],
  ['key: header', 'Write header:NAME'],
  ['key: param:id', 'No path of this rule has that segment'],
  ['tier: pro', 'tier needs tiers'],
  ['tier: por\n    tiers: { pro: 2/s }', 'Did you mean pro?'],
  ['cost: 1.5', 'cost must be a whole number'],
  ['cost: { 2s: 1 }', 'Did you mean 1s?'],
  ['count: failure', 'Did you mean failures?'],
  ['shadow: maybe', 'must be true or false'],
  ['onStoreError: throw', 'Write one of local, allow, deny'],
  ['blockFor: 1 month', 'Write days'],
  ['forgetAfter: 1h', 'Add blockFor'],
  ['limits: 100', "such as '100/s' or '100/min'"],
  ['limits: { limit: 5, per: 1m }', 'This limit has no algorithm'],
  ['limits: { limit: 5, window: 1m }', 'This limit has no algorithm'],
  ['limits: { algorithm: token_bucket }', 'Did you mean tokenBucket?'],
  ['limits: { algorithm: gcra, limit: 5, window: 1m }', 'Did you mean per?'],
  ['limits: { algorithm: gcra, per: 1m }', 'limit must be a whole number from 0 to 10^14, but is missing'],
  ['match: { path: /users/{id} }', 'If a value has { or [ in it, put it in quotes'],
  ['match:', 'match takes conditions, but has none.'],
  ['name: b', "'name' is here twice, first on line 2"],
])('%s', (field, advice) => {
  const mistakes = mistakesOf(withField(field));
  expect(mistakes).toEqual([expect.stringContaining(advice)]);
  expect(mistakes[0]).toMatch(/^line 3: /);
});

test.each([
  ['', /It is empty/],
  ['# only this\n', /It is empty/],
  ['exempt: { path: /a }', /It has no rules/],
  ['rules:\n', /rules is empty/],
  ['rules:\n  login:\n    limits: 1/s', /^line 2: rules is a list, with each name in its rule/],
  ['rules: { limits: 1/s }', /needs a name/],
  ['rules: { name: a, tier: value:plan, tiers: { pro: 1/s } }', /needs limits, for a request whose tier is missing/],
  ['rules: []\nstore: redis://a', /^line 2: .*Where things run is not in the policy/],
  ['rules: []\nheaders: draft6', /^line 2: .*Did you mean draft-6/],
  ['rules: []\nipv6Subnet: 129', /^line 2: .*from 1 to 128/],
  ['rules: []\n---\nrules: []', /^line 2: A second document/],
  ['deny:\n\t- path: /a\n\t- path: /b\nrules:\n\t- name: a\n\t\tlimits: 1/s', /^line 2: .*Indent with spaces/],
  ['```yaml\nrules: []\n```', /^line 1: It is in a Markdown code block/],
  ['{\n  /* a\n  b */ "rules": [],\n  "denny": [] // c\n}', /^line 4: .*Did you mean deny/],
  ['{\n  "rules": [\n', /cut short/],
  ['headgate.yaml', /To read a file, use loadPolicy/],
  [undefined, /A policy is YAML or JSON text, or an object, but this is undefined/],
  [oneRule({ count: 'some' }), /^rules\[0\]: count cannot be 'some'/],
  [oneRule({ key: () => 'a' }), /key must be text, .* but is a function/],
])('the policy %j', (policy, first) => expect(mistakesOf(policy)[0]).toMatch(first));

test("a mistake in a limit of several lines is on its field's line", () => {
  const text = withField('limits:\n      algorithm: gcra\n      limit: 5\n      per: soon');
  expect(mistakesOf(text)).toEqual([expect.stringMatching(/^line 6: per is 'soon'/)]);
});

test('a mistake under an anchor is told once', () => {
  const text = 'x-m: &m { method: PSOT }\ndeny: [*m, *m]';
  expect(mistakesOf(text)).toEqual(["line 1: method cannot be 'PSOT'. Did you mean POST?"]);
});

test('beyond 100 mistakes, the rest are counted', () => {
  const mistakes = mistakesOf({ deny: Array(150).fill({ path: 'a' }) });
  expect([mistakes.length, mistakes.at(-1)]).toEqual([101, 'and 50 more.']);
});

test('what may be a secret, or would steer a terminal, is not printed', () => {
  expect(mistakesOf('hunter2').join()).not.toContain('hunter2');
  expect(mistakesOf('deny: { header: "x-token hunter2" }').join()).not.toContain('hunter2');
  expect(inspect(parsePolicy('deny: { header: { a: hunter2 } }'), { depth: 9 })).not.toContain('hunter2');
  expect(mistakesOf('"\\e[2J\\x9b\\u202e": 1')[0]).toMatch(/^[ -~]+$/);
});

test.each([
  [[], /takes a file's path/],
  [['rules: []\n'], /For text, use parsePolicy/],
  [['no-such.yaml'], /no-such.yaml cannot be read: there is no such file/],
  [['test'], /it is a folder/],
  [['a.yaml', { wach: true }], /Write watch instead/],
  [['a.yaml', { onError: 'log' }], /onError/],
])('loadPolicy(...%j) throws at once', (args, message) => {
  expect(() => loadPolicy(...args)).toThrow(
    expect.objectContaining({ code: 'INVALID_CONFIG', message: expect.stringMatching(message) }),
  );
});

describe('the stated limit on', () => {
  const nested = (depth) => `rules: []\nx-a: ${'['.repeat(depth)}${']'.repeat(depth)}`;
  const chain = (count, itemsOf) =>
    Array.from({ length: count }, (_, at) => `x-${at}: &a${at} [${at === 0 ? 1 : itemsOf(`*a${at - 1}`)}]\n`).join('');
  const told = (text) => [expect.stringContaining(text)];

  test('size is 10 MB', () => {
    expect(mistakesOf('rules: [] #'.padEnd(10_000_000, 'x'))).toEqual([]);
    expect(mistakesOf('rules: [] #'.padEnd(10_000_001, 'x'))).toEqual(told('at most 10 MB'));
  });

  test('depth is 32, by brackets, aliases or a cycle', () => {
    expect(mistakesOf(nested(32))).toEqual([]);
    const cycle = {};
    cycle.not = cycle;
    for (const policy of [nested(33), nested(100_000), '- '.repeat(100_000), chain(40, String), { deny: cycle }]) {
      expect(mistakesOf(policy)).toEqual(told('at most 32 levels'));
    }
    expect(mistakesOf('deny: &a { not: *a }')).toEqual(told('no anchor of that name ends before it'));
  });

  test('values is 1,000,000, with aliases counted in full', () => {
    const tenfold = (alias) => Array(10).fill(alias).join();
    expect(mistakesOf(`${chain(6, tenfold)}rules: []`)).toEqual([]);
    expect(mistakesOf(chain(20, tenfold))).toEqual([expect.stringMatching(/^line 7: .*at most 1,000,000 values/)]);
  });

  test('rules is 2,000', () => {
    const rules = Array.from({ length: 2001 }, (_, name) => ({ name, limits: '1/s' }));
    expect([mistakesOf({ rules: rules.slice(1) }), mistakesOf({ rules })]).toEqual([[], told('at most 2,000 rules')]);
  });
});

test('a mistake spells out what a terminal would obey or could not show', () => {
  const rules = [{ name: 'a', limits: '1/s', cost: { '\x1b\u202e\u2028\ud800': -1 } }];
  expect(mistakesOf({ rules }).join('\n')).toContain(String.raw`cost.\u{1b}\u{202e}\u{2028}\u{d800} must be`);
});
