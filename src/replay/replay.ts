// `replay`: what a policy would have done to the requests of some logs.

import { limitText } from '../limits/limit-text.ts';
import { keyOfText } from '../limits/read-key.ts';
import type { Key } from '../limits/types.ts';
import { maskedLabel } from '../policy/label.ts';
import { limitsOf } from '../policy/rule-limits.ts';
import type { Rule, RuleSet } from '../policy/types.ts';
import { refusedBeforeWarning, resolutionWarnings, TOO_MANY_KEYS, type Unjudged, unjudgedIn } from './caveats.ts';
import { ALLOWED, DENIED, Engine, type EngineOptions, EXEMPT, REFUSED } from './engine.ts';
import type { LogOptions } from './logs/index.ts';
import type { RuleTally } from './rule-tally.ts';
import type { Spread } from './spreads.ts';
import type { Steps } from './timeline.ts';
import { factsOf, type LogFacts, readTraffic } from './traffic.ts';

export interface TopKey {
  /** Its label, with header, query and cookie values masked. */
  readonly key: string;
  readonly refused: number;
  readonly requests: number;
  /** That of most of its refusals. `null` if the log has none, or if a rule's key holds it, which is masked. */
  readonly userAgent: string | null;
  readonly hasOtherUserAgents: boolean;
}

export interface RuleResult {
  readonly name: string;
  readonly limits: string;
  readonly shadow: boolean;
  readonly matched: number;
  /** The requests that it objected to, whatever the other rules said. */
  readonly refused: number;
  readonly keys: number;
  readonly keysRefused: number;
  readonly top: readonly TopKey[];
}

/** What `--json` prints. */
export interface ReplayResult extends LogFacts {
  readonly allowed: number;
  readonly refused: number;
  readonly exempt: number;
  readonly denied: number;
  readonly rules: readonly RuleResult[];
  readonly unjudged: readonly Unjudged[];
  readonly warnings: readonly string[];
}

export interface Replay {
  readonly result: ReplayResult;
  /** Its rows are the allowed and the refused. */
  readonly overTime: Steps;
  /** In the order of the result's rules. */
  readonly ruleCharts: readonly { readonly overTime: Steps; readonly spreads: readonly Spread[] }[];
}

export interface ReplayOptions extends EngineOptions {
  /** How many of each rule's most refused keys to name. */
  readonly top: number;
}

export async function replay(ruleSet: RuleSet, logs: LogOptions, options: ReplayOptions): Promise<Replay> {
  const engine = new Engine(ruleSet, options);
  const summary = await readTraffic(logs, (request, logged) => engine.take(request, logged));

  const { steps } = engine.timeline;
  const total = (row: number): number => steps.rows[row].reduce((sum, count) => sum + count, 0);
  const stepsOf = (...rows: number[]): Steps => ({ ...steps, rows: rows.map((row) => steps.rows[row]) });
  const counts = [...engine.rules.values()];
  const showsAgents = !ruleSet.rules.some(({ key }) => key.some(({ text }) => text === 'header:user-agent'));
  const { requests, skipped, ...otherFacts } = factsOf(summary, ruleSet.reads);
  const result = {
    requests,
    skipped,
    allowed: total(ALLOWED),
    refused: total(REFUSED),
    exempt: total(EXEMPT),
    denied: total(DENIED),
    rules: [...engine.rules].map(([rule, { tally }]) => resultOf(rule, tally, options.top, showsAgents)),
    ...otherFacts,
    unjudged: unjudgedIn(ruleSet, summary),
    warnings: [
      ...summary.warnings,
      ...resolutionWarnings(ruleSet, summary),
      ...(engine.refusedBefore > 0 ? [refusedBeforeWarning(engine.refusedBefore)] : []),
      ...(counts.some(({ tally }) => tally.keys.isFull) ? [TOO_MANY_KEYS] : []),
    ],
  };
  const ruleCharts = counts.map(({ passedRow, refusedRow, spreads }) => ({
    overTime: stepsOf(passedRow, refusedRow),
    spreads: spreads?.list() ?? [],
  }));
  return { result, overTime: stepsOf(ALLOWED, REFUSED), ruleCharts };
}

function resultOf(rule: Rule, tally: RuleTally, topCount: number, showsAgents: boolean): RuleResult {
  const top = tally.mostRefused(topCount).map(({ text, refused, requests, agent, hasOtherAgents }) => ({
    key: maskedLabel(rule, keyOfText(text) as Key),
    refused,
    requests,
    userAgent: showsAgents && agent !== '' ? agent : null,
    hasOtherUserAgents: hasOtherAgents,
  }));
  const { matched, refused, keys, keysRefused } = tally;
  const { name, shadow } = rule;
  return { name, limits: limitsText(rule), shadow, matched, refused, keys: keys.size, keysRefused, top };
}

function limitsText(rule: Rule): string {
  const tier = typeof rule.tier === 'string' ? rule.tier : undefined;
  const texts = limitsOf(rule, tier).map(({ limit }) => limitText(limit));
  return (texts.join('; ') || 'unlimited') + (typeof rule.tier === 'object' ? ', or by tier' : '');
}
