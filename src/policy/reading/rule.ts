import type { Cost, LimiterOptions, Limits } from '../../index.ts';
import { MAX_NAME_LENGTH } from '../../limiter/config.ts';
import { readPenalty } from '../../limiter/penalty.ts';
import { checkCount, describe } from '../../limits/check.ts';
import { resolveLimits } from '../../limits/resolve.ts';
import type { NamedLimit } from '../../limits/types.ts';
import { readsOf } from '../matching/match.ts';
import { type Match, PLAIN_SOURCES, type Rule, type Source } from '../types.ts';
import { readLimits } from './limits.ts';
import { EVERY_REQUEST, MATCH_FIELDS, readMatch } from './match.ts';
import type { Mistakes } from './mistakes.ts';
import { adviceOn } from './nearest.ts';
import { ADDRESS, readSource } from './source.ts';
import type { Tree } from './tree.ts';
import { unitlessIn } from './unitless.ts';
import {
  countOf,
  hintsFor,
  plainOf,
  readBoolean,
  readChoice,
  readEach,
  readFields,
  readText,
  shown,
} from './values.ts';

export const RULE_FIELDS = [
  'name',
  'match',
  'key',
  'limits',
  'tier',
  'tiers',
  'cost',
  'count',
  'shadow',
  'blockFor',
  'forgetAfter',
  'onStoreError',
] as const;

type RuleFields = Partial<Record<(typeof RULE_FIELDS)[number], Tree>>;

const CODE = 'INVALID_CONFIG';
const MAX_KEY_SOURCES = 16;

const HINTS = hintsFor(
  [MATCH_FIELDS, 'Put it under match, as in match: { method: POST, path: /login }.'],
  [
    ['algorithm', 'per', 'burst', 'window'],
    'It is part of limits: 100/min, or { algorithm: gcra, limit: 100, per: 1m }.',
  ],
  [['store'], 'The store is not in the policy. Give it to the middleware, or to the command as --store.'],
  [['headers', 'ipv6Subnet', 'deny', 'exempt'], 'It goes at the top of the policy, beside rules.'],
);

/** A rule with a mistake is only fit to be checked against the others. */
export function readRule(tree: Tree, mistakes: Mistakes): Rule | undefined {
  if (tree.kind !== 'fields') {
    return mistakes.add(tree, `A rule has fields, as in { name: api, limits: 100/min }, but this is ${shown(tree)}.`);
  }
  const fields = readFields(tree.fields, 'A rule', RULE_FIELDS, mistakes, HINTS);
  const name = readName(fields.name, tree, mistakes);

  let countBefore = mistakes.count;
  const readOneMatch = (item: Tree) => readMatch(item, 'match', mistakes);
  const match = fields.match ? readEach(fields.match, 'match', mistakes, readOneMatch) : [EVERY_REQUEST];
  const soundMatch = mistakes.count === countBefore ? match : undefined;
  const key = fields.key ? readKey(fields.key, soundMatch, mistakes) : [ADDRESS];

  countBefore = mistakes.count;
  const limits = fields.limits && readLimits(fields.limits, mistakes);
  const tiers = fields.tiers && readTiers(fields.tiers, mistakes);
  const given = [limits, ...Object.values(tiers ?? {})].filter((each) => each !== undefined);
  const allLimits = given.flatMap((each) => resolveLimits(each, CODE));
  const cost = fields.cost && readCost(fields.cost, mistakes.count === countBefore ? allLimits : undefined, mistakes);
  const tier = fields.tier && readTier(fields.tier, tiers, soundMatch, mistakes);
  if (fields.limits === undefined && (fields.tier === undefined || typeof tier === 'object')) {
    const why = fields.tiers ? ', for a request whose tier is missing or unknown' : '';
    mistakes.add(tree, `This rule needs limits${why}. Write, for example, limits: 100/min.`);
  }

  const shadow = (fields.shadow && readBoolean(fields.shadow, 'shadow', mistakes)) ?? false;
  const count = fields.count && readChoice(fields.count, 'count', ['all', 'failures', 'successes'], mistakes);
  const onStoreError =
    fields.onStoreError && readChoice(fields.onStoreError, 'onStoreError', ['local', 'allow', 'deny'], mistakes);
  const penalty = readBlocks(fields, mistakes);
  if (name === undefined) return undefined;

  const onUnknownTier = limits === undefined ? undefined : 'default';
  const sources = typeof tier === 'object' ? [...key, tier] : key;
  const sourceTexts = sources.flatMap(({ kind, text }) => (kind === 'global' ? [] : kind === 'param' ? 'path' : text));
  return {
    name,
    line: tree.line,
    match,
    key,
    tier,
    cost,
    count: count ?? 'all',
    shadow,
    options: { name, limits, tiers, onUnknownTier, shadow, onStoreError, ...penalty },
    limits: allLimits,
    hasConcurrency: allLimits.some(({ limit }) => limit.algorithm === 'concurrency'),
    reads: [...new Set([...readsOf(match), ...sourceTexts])],
    valueNames: sources.filter(({ kind }) => kind === 'value').map((source) => source.name),
    unitless: unitlessIn(tree),
  };
}

function readName(tree: Tree | undefined, rule: Tree, mistakes: Mistakes): string | undefined {
  if (tree === undefined) {
    return mistakes.add(rule, 'This rule needs a name, under which its usage is kept. Write, for example, name: api.');
  }
  const name = readText(tree, 'name', 'api', mistakes);
  if (name === undefined || (name !== '' && name.length <= MAX_NAME_LENGTH)) return name;
  return mistakes.add(tree, `name must have 1 to ${MAX_NAME_LENGTH} characters, but has ${name.length}.`);
}

function readKey(tree: Tree, matches: readonly Match[] | undefined, mistakes: Mistakes): Source[] {
  const sources = readEach(tree, 'key', mistakes, (item) => readSource(item, 'key', matches, mistakes));
  if (sources.length > MAX_KEY_SOURCES) mistakes.add(tree, `key may list at most ${MAX_KEY_SOURCES} sources.`);
  return sources;
}

function readTiers(tree: Tree, mistakes: Mistakes): Record<string, Limits> {
  if (tree.kind === 'fields' && tree.fields.length > 0) {
    return Object.fromEntries(tree.fields.map(({ name, value }) => [name, readLimits(value, mistakes) as Limits]));
  }
  mistakes.add(tree, 'tiers takes limits by name. Write tiers: { free: 100/hour, pro: 1000/hour }.');
  return {};
}

function readTier(
  tree: Tree,
  tiers: Record<string, Limits> | undefined,
  matches: readonly Match[] | undefined,
  mistakes: Mistakes,
): Rule['tier'] {
  if (tiers === undefined) return mistakes.add(tree, 'tier needs tiers. Write tiers: { pro: 1000/hour } beside it.');
  if (tree.kind === 'fields') return readSource(tree, 'tier', matches, mistakes);
  const text = readText(tree, 'tier', 'value:plan', mistakes);
  const names = Object.keys(tiers);
  if (text === undefined || names.length === 0 || names.includes(text)) return text;
  const isSource = text.includes(':') || (PLAIN_SOURCES as readonly string[]).includes(text.toLowerCase());
  if (isSource) return readSource(tree, 'tier', matches, mistakes);
  const problem = `tier is ${describe(text)}, which is neither in tiers nor a source such as value:plan.`;
  return mistakes.add(tree, `${problem} ${adviceOn(text, names)}`);
}

/** `limits` are unknown if they have a mistake. */
function readCost(tree: Tree, limits: readonly NamedLimit[] | undefined, mistakes: Mistakes): Cost | undefined {
  const readUnits = (value: Tree, name: string) =>
    mistakes.attempt(value, () => checkCount(countOf(value), name, CODE));
  if (tree.kind !== 'fields') return readUnits(tree, 'cost');
  const names = limits && [...new Set(limits.map(({ name }) => name))];
  for (const field of tree.fields) {
    if (names === undefined || names.includes(field.name)) continue;
    const advice = names.length === 0 ? 'Leave cost out.' : adviceOn(field.name, names);
    mistakes.add(field, `cost names ${describe(field.name)}, but no limit of this rule has that name. ${advice}`);
  }
  return Object.fromEntries(tree.fields.map(({ name, value }) => [name, readUnits(value, `cost.${name}`) as number]));
}

/** JSON has no number for a block that never ends, and few know YAML's. `forever` is the command's word. */
function lengthOf(tree: Tree): unknown {
  if (tree.kind === 'list') return tree.items.map(lengthOf);
  const length = plainOf(tree);
  return length === 'Infinity' || length === 'forever' ? Infinity : length;
}

function readBlocks(fields: RuleFields, mistakes: Mistakes): Pick<LimiterOptions, 'blockFor' | 'forgetAfter'> {
  const blockFor = fields.blockFor && (lengthOf(fields.blockFor) as LimiterOptions['blockFor']);
  const forgetAfter = fields.forgetAfter && (lengthOf(fields.forgetAfter) as LimiterOptions['forgetAfter']);
  if (fields.blockFor) mistakes.attempt(fields.blockFor, () => readPenalty({ blockFor }));
  if (fields.forgetAfter) {
    mistakes.attempt(fields.forgetAfter, () => readPenalty({ blockFor: fields.blockFor && 0, forgetAfter }));
  }
  return { blockFor, forgetAfter };
}
