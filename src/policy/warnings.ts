// Finds where a client can choose its own key, tier or exemption, and what is valid but seldom meant.
import { createLimiter } from '../index.ts';
import { describe } from '../limits/check.ts';
import { escapeUnprintable } from '../limits/printable.ts';
import { resolveLimits } from '../limits/resolve.ts';
import { withNested } from './matching/match.ts';
import type { Match, Rule, Source } from './types.ts';

const FROM_CLIENT = ['header', 'query', 'cookie', 'param', 'path', 'host'];
const UNLESS_SET = 'unless a proxy of yours always overwrites it';

export function warningsOf(rules: readonly Rule[], exempt: readonly Match[]): string[] {
  const guards = rules.filter(isAddressRule);
  const found = [
    ...exempt.map((match) => [match.line, exemptionWarning(match, 'exempt')] as const),
    ...rules.flatMap((rule) => ruleWarnings(rule, guards).map((warning) => [rule.line, warning] as const)),
    ...rules.flatMap(({ unitless }) => unitless.map((each) => [each.line, unitWarning(each)] as const)),
  ];
  return found
    .filter(([, warning]) => warning !== undefined)
    .sort(([a = 0], [b = 0]) => a - b)
    .map(([line, warning]) => escapeUnprintable(line === undefined ? `${warning}` : `line ${line}: ${warning}`));
}

function ruleWarnings(rule: Rule, guards: readonly Rule[]): (string | undefined)[] {
  const subject = `Rule ${describe(rule.name)}`;
  const warnings = rule.match.flatMap(({ not }) => not.map((match) => exemptionWarning(match, `${subject}'s not`)));
  const chosen = rule.key.find((source) => isChosenByClient(source, rule));
  if (chosen && !rule.match.every((match) => guards.some((guard) => isOver(guard, rule, match)))) {
    warnings.push(
      `${subject} counts by ${chosen.text}, so a client can choose its own key and get a fresh count with each new one. ` +
        'Add a rule with key: address over the same requests.',
    );
  }
  if (typeof rule.tier === 'object' && FROM_CLIENT.includes(rule.tier.kind)) {
    warnings.push(
      `${subject} takes its tier from ${rule.tier.text}, so a client can choose its own tier, ${UNLESS_SET}. ` +
        'Write tier: value:NAME, which the application supplies.',
    );
  }
  return [...warnings, costWarning(rule, subject)];
}

function unitWarning({ name, ms }: Rule['unitless'][number]): string {
  return `${name} is ${ms}, which is in milliseconds. Write ${ms}s for seconds, or ${ms}ms.`;
}

function costWarning({ cost, tier, options }: Rule, subject: string): string | undefined {
  if (cost === undefined) return undefined;
  const limiter = createLimiter({ ...options, shadow: false });
  const tiers = typeof tier === 'object' ? [undefined, ...Object.keys(options.tiers ?? {})] : [tier];
  for (const each of tiers) {
    // A limit of 0 is meant to refuse.
    const { reason, limits } = limiter.tryConsumeSync(`key of ${each}`, { cost, tier: each });
    if (reason !== 'too-large' || limits.some(({ limit }) => limit === 0)) continue;
    const where = each === undefined ? 'its limits' : `the limits of tier ${describe(each)}`;
    return `${subject} costs more than ${where} ever allow, so no such request can pass. Lower cost, or raise the limit.`;
  }
  return undefined;
}

function exemptionWarning(match: Match, subject: string): string | undefined {
  if (match.addresses !== undefined) return undefined;
  const all = withNested(match);
  const header = all.flatMap(({ headers }) => headers)[0]?.[0];
  if (header === undefined && all.every(({ hosts }) => hosts === undefined)) return undefined;
  return (
    `${subject} goes by ${header === undefined ? 'the host' : `the header ${header}`}, so a client can choose its own ` +
    `exemption by sending it, ${UNLESS_SET}. Add an address to the match.`
  );
}

/** A source that the rule's match holds to a few fixed values gives a client little to choose from. */
function isChosenByClient({ kind, name }: Source, { match }: Rule): boolean {
  const isPinnedBy = ({ hosts, paths, headers }: Match) =>
    (kind === 'host' && hosts?.isExact) ||
    (kind === 'path' && paths?.isExact) ||
    (kind === 'header' && headers.some(([header, values]) => header === name && values.isExact));
  return FROM_CLIENT.includes(kind) && !match.every(isPinnedBy);
}

function isAddressRule(rule: Rule): boolean {
  const { key, tier, shadow, cost, options } = rule;
  const inForce = typeof tier === 'string' ? options.tiers?.[tier] : options.limits;
  return (
    key.some(({ kind }) => kind === 'address') &&
    !key.some((source) => isChosenByClient(source, rule)) &&
    !shadow &&
    cost !== 0 &&
    resolveLimits(inForce, 'INVALID_CONFIG').length > 0
  );
}

/** Whether the guard counts every request that the rule counts by this match. */
function isOver(guard: Rule, rule: Rule, match: Match): boolean {
  return (guard.count === 'all' || guard.count === rule.count) && guard.match.some((outer) => covers(outer, match));
}

/** Whether `outer` holds wherever `inner` does. Where that is hard to tell, it says no. */
function covers(outer: Match, inner: Match): boolean {
  const within = <Condition extends { covers(other: Condition): boolean }>(wide?: Condition, narrow?: Condition) =>
    wide === undefined || (narrow !== undefined && wide.covers(narrow));
  const { methods } = outer;
  return (
    (methods === undefined || (inner.methods !== undefined && [...inner.methods].every((each) => methods.has(each)))) &&
    within(outer.paths, inner.paths) &&
    within(outer.hosts, inner.hosts) &&
    within(outer.addresses, inner.addresses) &&
    outer.headers.every(([name, values]) => within(values, inner.headers.find(([other]) => other === name)?.[1])) &&
    outer.not.every((left) => inner.not.some((alsoLeft) => covers(alsoLeft, left)) || isApart(left, inner))
  );
}

/** Whether the two plainly share no request, by their methods or by where their paths begin. */
function isApart(a: Match, b: Match): boolean {
  if (a.methods && b.methods && ![...a.methods].some((method) => b.methods?.has(method))) return true;
  return a.paths !== undefined && b.paths !== undefined && a.paths.isApartFrom(b.paths);
}
