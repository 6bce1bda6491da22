// Where a log cannot show what production would have done.

import { formatDuration } from '../limits/duration.ts';
import { limitText } from '../limits/limit-text.ts';
import type { AnyLimit } from '../limits/types.ts';
import type { Rule, RuleSet } from '../policy/types.ts';
import type { Balancer } from './balancer.ts';
import { MAX_KEYS } from './key-numbers.ts';
import type { LogSummary } from './logs/index.ts';

/** With fewer of the log's steps in a period, its rounding moves a tenth of the period or more. */
const MIN_STEPS_PER_PERIOD = 10;
const ADDRESSES_SHOWN = 3;

const count = (value: number): string => value.toLocaleString('en-US');

/** Something that a policy depends on and a log does not hold. */
export interface Unjudged {
  /** `null` for `exempt` and `deny`. */
  readonly rule: string | null;
  /** `concurrency`, `status`, or a source such as `header:x-api-key`. */
  readonly what: string;
  readonly message: string;
}

export function isInLog(source: string, { sources }: LogSummary): boolean {
  const [kind] = source.split(':');
  if (kind === 'address' || kind === 'global') return true;
  if (kind === 'query' || kind === 'param') return sources.has('path');
  return sources.has(kind === 'cookie' ? 'header:cookie' : source === 'header:host' ? 'host' : source);
}

export function unjudgedIn(ruleSet: RuleSet, summary: LogSummary): Unjudged[] {
  if (summary.requests === 0) return [];
  const ofRules = new Set(ruleSet.rules.flatMap(({ reads }) => reads));
  const ofLists = ruleSet.reads.filter((source) => !ofRules.has(source) && !isInLog(source, summary));
  return [
    ...ruleSet.rules.flatMap((rule) => unjudgedInRule(rule, summary)),
    ...ofLists.map((what) => ({
      rule: null,
      what,
      message: `exempt or deny reads ${what}, which the log lacks, so it was missing from every request.`,
    })),
  ];
}

function unjudgedInRule(rule: Rule, summary: LogSummary): Unjudged[] {
  const found: [what: string, problem: string][] = [];
  if (rule.hasConcurrency) {
    found.push(['concurrency', 'has a concurrency limit, which was not judged: each request was taken to end at once']);
  }
  if (rule.count !== 'all' && !isInLog('status', summary)) {
    found.push(['status', `counts only ${rule.count}, but the log has no status, so every request counted`]);
  }
  for (const source of rule.reads.filter((each) => !isInLog(each, summary))) {
    found.push([source, `reads ${source}, which the log lacks, so ${effectOfLacking(source, rule)}`]);
  }
  return found.map(([what, problem]) => ({ rule: rule.name, what, message: `Rule ${rule.name} ${problem}.` }));
}

function effectOfLacking(source: string, { key, tier }: Rule): string {
  if (key.some(({ text }) => text === source)) return "the client's address stood in for it";
  const isTier = typeof tier === 'object' && tier.text === source;
  return isTier ? 'every request got its limits and none a tier' : 'its match found it missing from every request';
}

/** The time over which the limit tells a burst from an even rate. */
function spanMs(limit: AnyLimit): number {
  if (limit.algorithm === 'concurrency' || limit.algorithm === 'calendarWindow') return Infinity;
  if (limit.algorithm === 'tokenBucket') {
    return limit.per * Math.max(limit.capacity / limit.refill, limit.stepped ? 1 : 0);
  }
  return limit.algorithm === 'gcra' && limit.burst ? (limit.per * limit.burst) / limit.limit : limit.per;
}

export function resolutionWarnings({ rules }: RuleSet, { requests, resolutionMs }: LogSummary): string[] {
  if (requests === 0) return [];
  return rules.flatMap(({ name, limits }) => {
    const tooShort = limits.filter(({ limit }) => spanMs(limit) < MIN_STEPS_PER_PERIOD * resolutionMs);
    if (tooShort.length === 0) return [];
    const texts = [...new Set(tooShort.map(({ limit }) => limitText(limit)))].join(' and ');
    return (
      `The log's resolution is ${formatDuration(resolutionMs)}, too coarse for ${texts} in rule ${name}, so those ` +
      'refusals are an estimate. A log with finer times would settle it.'
    );
  });
}

export function balancerWarning({ addresses, share }: Balancer, summary: LogSummary, trustsProxy: boolean): string {
  const shown = addresses.slice(0, ADDRESSES_SHOWN).join(', ') + (addresses.length > ADDRESSES_SHOWN ? ', ...' : '');
  const few = addresses.length === 1 ? 'one private address' : `${addresses.length} private addresses`;
  const advice = !isInLog('header:x-forwarded-for', summary)
    ? 'Log X-Forwarded-For, and pass --trust-proxy 1.'
    : trustsProxy
      ? 'Give --trust-proxy a higher number, or the ranges of all the proxies. If another field was taken for ' +
        'X-Forwarded-For, name the right one, as in --field x-forwarded-for=2.'
      : 'The log has X-Forwarded-For: pass --trust-proxy 1.';
  return (
    `${Math.floor(share * 100)}% of requests come from ${few} (${shown}). If that is a load balancer, all of its ` +
    `clients count as one. ${advice}`
  );
}

export function refusedBeforeWarning(requests: number): string {
  return (
    `${count(requests)} of the requests had status 429, so a limit was already in force. They were replayed like any ` +
    'other, but their clients may have slowed down or retried.'
  );
}

export const TOO_MANY_KEYS =
  `There are more than ${count(MAX_KEYS)} keys, so the counts of keys and their peaks leave out those that came last. ` +
  'Use a shorter log.';
