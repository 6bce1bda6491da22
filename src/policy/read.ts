// Reads and checks a whole policy.

import { parseHeaderStyles } from '../http/core/headers.ts';
import { checkIpv6Subnet } from '../limits/address.ts';
import { describe, isRecord } from '../limits/check.ts';
import { readsOf } from './matching/match.ts';
import { readMatch } from './reading/match.ts';
import { Mistakes } from './reading/mistakes.ts';
import { RULE_FIELDS, readRule } from './reading/rule.ts';
import { treeOfText } from './reading/text.ts';
import { fieldOf, isBlank, type Tree, treeOfObject, Unreadable } from './reading/tree.ts';
import { booleanOf, countOf, hintsFor, itemsOf, readChoice, readFields, shown } from './reading/values.ts';
import type { Match, Rule, RuleSet } from './types.ts';
import { warningsOf } from './warnings.ts';

export const TOP_FIELDS = ['rules', 'deny', 'exempt', 'headers', 'ipv6Subnet'] as const;

const MAX_RULES = 2000;
const EXAMPLE = 'rules: [{ name: everyone, limits: 100/min }]';

const HINTS = hintsFor(
  [RULE_FIELDS, `It belongs to a rule, as in ${EXAMPLE}.`],
  [
    ['store', 'redis', 'port', 'host', 'trustProxy'],
    'Where things run is not in the policy. Give it to the middleware, or to the command.',
  ],
);

/** Throws `INVALID_CONFIG` with every mistake. */
export function readRuleSet(textOrObject: unknown, fileName?: string): RuleSet {
  const mistakes = new Mistakes();
  let ruleSet: RuleSet | undefined;
  try {
    const tree = treeOf(textOrObject, mistakes);
    ruleSet = tree && readTop(tree, mistakes);
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    mistakes.add(error, error.message);
  }
  if (ruleSet === undefined) throw mistakes.toError(fileName);
  return ruleSet;
}

function treeOf(given: unknown, mistakes: Mistakes): Tree | undefined {
  if (typeof given === 'string') return treeOfText(given, mistakes);
  if (isRecord(given)) return treeOfObject(given);
  throw new Unreadable(`A policy is YAML or JSON text, or an object, but this is ${describe(given)}.`);
}

/** Fields for editors, and places to keep anchors. */
const isIgnored = (name: string): boolean => name === '$schema' || name.startsWith('x-');

function readTop(tree: Tree, mistakes: Mistakes): RuleSet | undefined {
  if (tree.kind !== 'fields') {
    if (isBlank(tree)) return mistakes.add(tree, `It is empty. Write, for example, ${EXAMPLE}.`);
    // The text is not shown, since the wrong file may hold a secret.
    const isText = tree.kind === 'scalar' && typeof tree.value === 'string';
    const advice = isText && /^\S+\.(ya?ml|json)$/.test(tree.value as string) ? ' To read a file, use loadPolicy.' : '';
    return mistakes.add(
      tree,
      `A policy has fields, as in ${EXAMPLE}, but this is ${isText ? 'plain text' : shown(tree)}.${advice}`,
    );
  }
  const given = tree.fields.filter(({ name }) => !isIgnored(name));
  const fields = readFields(given, 'A policy', TOP_FIELDS, mistakes, HINTS);
  const rules = fields.rules ? readRules(fields.rules, mistakes) : [];
  const deny = readMatches(fields.deny, 'deny', mistakes);
  const exempt = readMatches(fields.exempt, 'exempt', mistakes);
  mistakes.part = '';
  const headers = fields.headers && readStyles(fields.headers, mistakes);
  const subnet = fields.ipv6Subnet;
  const ipv6Subnet = subnet && mistakes.attempt(subnet, () => checkIpv6Subnet(countOf(subnet), 'INVALID_CONFIG'));
  if (mistakes.count === 0 && fields.rules === undefined && deny.length === 0) {
    mistakes.add(tree, `It has no rules. Write, for example, ${EXAMPLE}, or rules: [] to limit nothing.`);
  }
  if (mistakes.count > 0) return undefined;

  let warnings: readonly string[] | undefined;
  return {
    rules,
    deny,
    exempt,
    headers,
    ipv6Subnet,
    reads: [...new Set([...readsOf(deny), ...readsOf(exempt), ...rules.flatMap(({ reads }) => reads)])],
    // Only the command asks, and comparing every rule with every other takes time.
    get warnings() {
      warnings ??= warningsOf(rules, exempt);
      return warnings;
    },
  };
}

function readRules(tree: Tree, mistakes: Mistakes): Rule[] {
  const items = itemsOf(tree);
  if (isBlank(tree) || items.length > MAX_RULES) {
    const problem = isBlank(tree)
      ? `rules is empty. Write, for example, ${EXAMPLE}, or rules: [] to limit nothing.`
      : `rules may list at most 2,000 rules, but has ${items.length}. One rule with tiers can do the work of many.`;
    mistakes.add(tree, problem);
    return [];
  }
  if (isByName(tree)) {
    mistakes.add(tree, `rules is a list, with each name in its rule. Write, for example, ${EXAMPLE}.`);
    return [];
  }
  const rules = new Map<string, Rule>();
  for (const [index, item] of items.entries()) {
    mistakes.part = `rules[${index}]`;
    const rule = readRule(item, mistakes);
    if (rule === undefined) continue;
    const first = rules.get(rule.name);
    const other = first?.line === undefined ? 'An earlier rule' : `The rule on line ${first.line}`;
    if (first) mistakes.add(item, `${other} is named ${describe(rule.name)} too. Give each a name of its own.`);
    else rules.set(rule.name, rule);
  }
  return [...rules.values()];
}

const isByName = (tree: Tree): boolean =>
  tree.kind === 'fields' &&
  fieldOf(tree, 'name') === undefined &&
  tree.fields.some(({ value }) => value.kind === 'fields' && fieldOf(value, 'limits') !== undefined);

/** It may be blank, as when its only item is commented out. */
function readMatches(tree: Tree | undefined, name: string, mistakes: Mistakes): Match[] {
  if (tree === undefined || isBlank(tree)) return [];
  return itemsOf(tree).flatMap((item, index) => {
    mistakes.part = `${name}[${index}]`;
    return readMatch(item, name, mistakes) ?? [];
  });
}

function readStyles(tree: Tree, mistakes: Mistakes): RuleSet['headers'] {
  if (booleanOf(tree) === false) return false;
  const choices = ['draft-6', 'draft-7', 'draft-8', 'legacy'] as const;
  const styles = itemsOf(tree).flatMap((item) => readChoice(item, 'headers', choices, mistakes) ?? []);
  mistakes.attempt(tree, () => parseHeaderStyles(styles));
  return styles;
}
