import { HeadgateError } from '../../errors.ts';
import { readRuleSet } from '../../policy/read.ts';
import type { RuleSet } from '../../policy/types.ts';
import { type SuggestResult, suggest } from '../../replay/suggest.ts';
import { type Context, UsageError } from '../command.ts';
import type { SuggestFlags } from '../suggest.ts';
import { table } from '../table.ts';
import type { Style } from '../terminal.ts';
import { count, plural, printable } from '../text.ts';
import { type LogFlags, logFlagsText } from './log-flags.ts';
import { warnOfAll, withLogs } from './reading.ts';
import { spanText } from './words.ts';

/** The `match` and `key` of a policy's rule. */
type Narrowing = Record<string, unknown>;

export async function runSuggest(paths: readonly string[], flags: SuggestFlags, context: Context): Promise<void> {
  const { terminal } = context;
  const narrowing = narrowingOf(flags);
  const ruleSet = ruleSetOf(narrowing);
  const result = await withLogs(paths, flags, context, (logs) => suggest(ruleSet, logs));
  await (flags.json ? terminal.json(result) : terminal.print(suggestText(result, narrowing, flags, terminal.style)));
  warnOfAll(terminal, result, result.warnings);
}

function narrowingOf({ method, path, key }: SuggestFlags): Narrowing {
  const written = (list: string[]): string | string[] => (list.length === 1 ? list[0] : list);
  const match = { ...(method && { method: written(method) }), ...(path && { path: written(path) }) };
  return { ...((method || path) && { match }), ...(key && { key: written(key) }) };
}

function ruleSetOf(narrowing: Narrowing): RuleSet {
  try {
    return readRuleSet({ rules: [{ name: 'suggested', ...narrowing, limits: 'unlimited' }] });
  } catch (error) {
    if (!(error instanceof HeadgateError)) throw error;
    // The user wrote flags, so the heading about a policy and the place in it would only puzzle.
    throw new UsageError(error.message.replace(/^.*\n/, '').replace(/^ *rules\[0\]: /gm, ''));
  }
}

const shareText = (share: number): string => `${Math.round(share * 1000) / 10}%`;

function suggestText(result: SuggestResult, narrowing: Narrowing, flags: LogFlags, style: Style): string {
  const { requests, matched, clients, peaks, suggestions } = result;
  if (requests === 0) return 'There is no request in the log.';
  if (matched === 0) return `None of the log's ${plural(requests, 'request')} matches, so there is nothing to suggest.`;
  const counted = `${matched < requests ? `${count(matched)} of ` : ''}${plural(requests, 'request')}`;
  const right = (title: string) => ({ title, align: 'right' }) as const;
  return [
    `${counted} by ${plural(clients, 'client')} ${spanText(result)}`,
    table(
      style,
      ['Clients', ...['Peak per second', 'Per minute', 'Per hour'].map(right)],
      peaks.map(({ share, second, minute, hour }) => [shareText(share), second.limits, minute.limits, hour.limits]),
    ),
    table(
      style,
      ['To leave alone', 'Limits', right('Clients refused')],
      suggestions.map(({ share, limits, clientsRefused }) => [shareText(share), limits, count(clientsRefused)]),
    ),
    nextStep(narrowing, flags, suggestions[suggestions.length - 1].limits),
  ].join('\n\n');
}

function nextStep(narrowing: Narrowing, flags: LogFlags, limits: string): string {
  // Without these flags a replay would find other clients.
  const command = `headgate replay LOG${logFlagsText(flags)}`;
  if (Object.keys(narrowing).length === 0) return `To see who: ${command} --limits '${limits}'`;
  // JSON is YAML too, and needs no thought about which text must be quoted.
  const fields = Object.entries(narrowing).map(([name, value]) => `    ${name}: ${printable(JSON.stringify(value))}`);
  const rule = ['rules:', '  - name: suggested', ...fields, `    limits: ${limits}`];
  return [`To see who, give this to ${command} --policy FILE:`, ...rule].join('\n');
}
