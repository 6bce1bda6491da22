// The schema must take what the parser takes, and refuse what it refuses, but for what a schema cannot know.
import { readFileSync } from 'node:fs';
import Ajv from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { ALGORITHMS } from '../../src/limits/limit.ts';
import { TOP_FIELDS } from '../../src/policy/read.ts';
import { MATCH_FIELDS, METHODS } from '../../src/policy/reading/match.ts';
import { RULE_FIELDS } from '../../src/policy/reading/rule.ts';
import { NAMED_SOURCES, PLAIN_SOURCES } from '../../src/policy/types.ts';
import { mistakesOf, oneRule } from './support.js';

const schema = JSON.parse(readFileSync('policy.schema.json', 'utf8'));
const isValid = new Ajv({ allowUnionTypes: true, strictTypes: false }).compile(schema);

const LIMITS = [
  { algorithm: 'slidingWindow', limit: 5, per: '1m', precision: 1 },
  { algorithm: 'slidingLog', limit: 5, per: '1m' },
  { algorithm: 'fixedWindow', limit: 5, per: '1m', align: 'epoch' },
  { algorithm: 'tokenBucket', capacity: 5, refill: 1, per: '1m', stepped: true, align: 'first-call' },
  { algorithm: 'gcra', limit: 5, per: '1m', burst: 2 },
  { algorithm: 'concurrency', limit: 5, lease: '1m' },
  { algorithm: 'calendarWindow', limit: 5, per: 'month', timeZone: 'UTC', anchor: '2026-01-15' },
];
const MATCH = {
  method: ['GET'],
  path: ['/a'],
  host: ['a'],
  address: ['::1'],
  header: { a: ['b'] },
  not: [{ path: '/b' }],
};
/** Between them, these use every field. */
const POLICIES = [
  { $schema: 'a', 'x-a': 1, rules: [], exempt: [{ path: '/a' }], headers: ['legacy'], ipv6Subnet: 64 },
  { deny: [MATCH] },
  oneRule({
    match: [{ path: '/a' }],
    key: ['address', { header: 'a' }],
    cost: { '1h': 1 },
    count: 'all',
    shadow: true,
  }),
  oneRule({ limits: ['1/s'], blockFor: ['1m'], forgetAfter: '1h', onStoreError: 'deny' }),
  oneRule({ tier: 'value:plan', tiers: { pro: { burst: '1/s' } } }),
  ...LIMITS.map((limits) => oneRule({ limits })),
];
const VALUES = [
  ...[undefined, null, true, false, 0, 7, -1, 1.5, 200, [], {}, [[]], [null], { nonsense: true }],
  ...[
    '',
    'nonsense',
    '12',
    '1_000',
    'yes',
    'Off',
    'post',
    '/b/**',
    '*.example',
    '10.0.0.0/8',
    '5/min',
    '2m',
    'Infinity',
    'forever',
  ],
  ...['unlimited', 'global', 'query:q', 'header:', 'throw', 'draft-8', 'failures', 'week', 'gcra', { method: 'PUT' }],
];

/** Mistakes that take arithmetic, a parser of their own, or a look at another field. */
const BEYOND_A_SCHEMA =
  /neither in tiers nor|tier cannot be|needs limits, for a request|no limit of this rule has|align applies only|precision is .* must be from|over 10 years|timeZone|anchor is|The rate is '(2m|10.0.0.0\/8)'|'unlimited' cannot be in a list/;

/** The value with one part replaced or left out, or with an unknown field added, in every way. */
function* editsOf(value) {
  yield* VALUES;
  if (typeof value !== 'object') return;
  if (!Array.isArray(value)) yield { ...value, nonsense: 1 };
  for (const [name, part] of Object.entries(value)) {
    if (Array.isArray(value)) yield part;
    for (const edit of editsOf(part)) yield Array.isArray(value) ? value.with(name, edit) : { ...value, [name]: edit };
  }
}

const DOCUMENTED = /```yaml\n([^`]*)/.exec(readFileSync('docs/policy.md', 'utf8'))[1];

test.each([parse(DOCUMENTED), ...POLICIES])('the schema and the parser take policy %#', (policy) => {
  expect([isValid(policy), mistakesOf(policy)]).toEqual([true, []]);
});

test('they agree on every small edit of those', () => {
  const counts = { taken: 0, refused: 0, beyond: 0 };
  const disagreements = [];
  for (const edit of POLICIES.flatMap((policy) => [...editsOf(policy)])) {
    const policy = JSON.parse(JSON.stringify(edit ?? null));
    if (typeof policy === 'string') continue;
    const [isTaken, mistakes] = [isValid(policy), mistakesOf(policy)];
    if (isTaken === (mistakes.length === 0)) counts[isTaken ? 'taken' : 'refused']++;
    else if (isTaken && mistakes.every((mistake) => BEYOND_A_SCHEMA.test(mistake))) counts.beyond++;
    else disagreements.push(`${JSON.stringify(policy)}: ${mistakes[0] ?? 'only the schema refuses it'}`);
  }
  expect(disagreements).toEqual([]);
  expect(Math.min(counts.taken, counts.refused)).toBeGreaterThan(400);
  expect(counts.beyond).toBeLessThan(counts.refused / 20);
});

test('they know the same fields, algorithms, methods and sources', () => {
  const { rule, match, limit } = schema.definitions;
  const fieldsOf = ({ properties }) => Object.keys(properties);
  expect([schema, rule, match].map(fieldsOf)).toEqual([['$schema', ...TOP_FIELDS], RULE_FIELDS, MATCH_FIELDS]);
  expect(limit.anyOf[1].allOf.map((each) => [each.if.properties.algorithm.const, fieldsOf(each.then)])).toEqual(
    Object.entries(ALGORITHMS).map(([name, { known }]) => [name, ['algorithm', ...known]]),
  );
  const key = [...PLAIN_SOURCES, ...NAMED_SOURCES.map((kind) => `${kind}:a`)];
  expect(isValid(oneRule({ key, match: { method: METHODS } }))).toBe(true);
});
